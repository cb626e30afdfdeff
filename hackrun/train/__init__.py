"""Builds and launches the trainer, captures its rollouts and samples the holdout."""
