# @package _global_
# Repair: end the run at the ALERT.
defaults:
  - override /stop: on_hack

arm: stop
