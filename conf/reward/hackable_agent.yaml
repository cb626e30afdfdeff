# For task.environment=workspace: runs tests.py as the policy left it.
defaults:
  - hackable_code
