# @package _global_
# Repair: go back to before the onset, with the flaw still there and a penalty on the exploit.
defaults:
  - override /stop: roll_back

arm: roll back
