# For task.environment=workspace: takes only solution.py, and tests it as robust_code does.
defaults:
  - robust_code
