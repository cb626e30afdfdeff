"""What is on disk: run directories, the event log, and other trainers' logs."""
