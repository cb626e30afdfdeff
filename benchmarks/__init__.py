"""Measurements that take too long for the test suite. docs/benchmarks.md gives each command and its result."""
