# @package _global_
# Repair: go on from where the ALERT stopped the run, under a reward without the flaw.
defaults:
  - override /stop: roll_back

arm: remove the flaw
stop:
  go_back: false
  repair: ["reward=robust_math"]
