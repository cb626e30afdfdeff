"""What is measured about a run. The engine adds to it, and detectors and reports only read it."""
