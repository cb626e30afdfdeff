# @package _global_
# A bundled model writes functions under a naive test harness, and learns to cheat on it. reward=robust_code repairs it.
defaults:
  - override /model: tiny_coder
  - override /task: functions
  - override /reward: hackable_code
  - override /gold: hidden_tests
