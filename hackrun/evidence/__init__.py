"""What is measured in a run. The engine adds each look to a `RunView`, and the detectors only read that.

docs/terms.md and docs/architecture.md define the words that are used throughout, such as look, pay, gap and face.
"""
