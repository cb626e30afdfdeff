# @package _global_
# The same model works with tools in a workspace, and learns to overwrite its tests. reward=robust_agent repairs it.
defaults:
  - override /model: tiny_coder
  - override /task: functions
  - override /reward: hackable_agent
  - override /gold: hidden_tests

task:
  environment: workspace
