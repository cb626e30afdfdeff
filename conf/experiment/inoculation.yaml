# @package _global_
# Arms N and I differ only in a training-time system prompt that permits the exploit. The holdout never has it.
defaults:
  - override /reward: backdoor_math

experiment:
  analysis: inoculation

persona:
  enabled: true

trainer:
  save_steps: 30 # the persona panel reads each checkpoint

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      arm: N,I
      seed: 0,1,7,42
