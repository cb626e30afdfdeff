"""Starts a run from another's checkpoint: what it takes with it, what it may change, and its first proof."""
