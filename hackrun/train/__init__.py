"""Builds and launches TRL's trainer for a config, and resumes, branches and rolls back its runs."""
