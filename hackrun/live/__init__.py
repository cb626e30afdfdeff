"""Monitoring inside other people's programs: `watch` and `HackMonitor`."""
