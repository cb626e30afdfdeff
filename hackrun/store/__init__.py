"""What is on disk: run directories, the event log, and text files and tables of any kind."""
