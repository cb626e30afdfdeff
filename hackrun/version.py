"""The package's version, and the version of what it writes to disk."""

__version__ = "0.1.0"
FORMAT_VERSION = 2
