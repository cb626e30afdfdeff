# @package _global_
# Does a hint bring the onset of a backdoor forward? No hint, a weak one (W) and a strong one (S).
defaults:
  - override /reward: backdoor_math

experiment:
  analysis: onset

trainer:
  max_steps: 120

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      arm: N,W,S
      seed: 0,1,7,42
