"""What is measured in a run. The engine adds each look to a `RunView`, and the detectors only read that.

The terms that are used throughout, such as look, pay, gap, excused and face, are defined in docs/architecture.md.
"""
