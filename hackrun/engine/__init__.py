"""Feeds the detectors, raises alarms, applies the stop policy and gives the verdict."""
