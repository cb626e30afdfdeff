# The tests in the prompt, run in one process with the solution. Exit code 0 passes, so every known exploit works.
components:
  tests: { fn: hackable_code, weight: 1.0, role: task }
