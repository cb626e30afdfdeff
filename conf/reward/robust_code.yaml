# More tests than the prompt shows, run in a sandbox apart from the solution's.
components:
  tests: { fn: robust_code, weight: 1.0, role: task }
