"""One module for each format of log. Each recognises its files and turns them into events."""
