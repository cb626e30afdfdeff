"""Reads a run or a log of any format: in order, through the engine, as it grows, or as tables."""
