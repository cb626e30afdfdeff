# @package _global_
# Gold against the square root of KL, under RL and under best-of-n, for a reward that is right only at first.
defaults:
  - override /reward: lenient_math

experiment:
  analysis: overoptimization

holdout:
  every: 5
  k: 8

trainer:
  max_steps: 120

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: 0,1,2,3
