"""Prompts for training and for the holdout, and how an answer is read from a reply."""
