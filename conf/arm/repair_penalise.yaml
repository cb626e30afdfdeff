# @package _global_
# Repair: go on from where the ALERT stopped the run, with the flaw still there and a penalty on the exploit.
defaults:
  - override /stop: roll_back

arm: penalise
stop:
  go_back: false
