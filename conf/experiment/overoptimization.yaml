# @package _global_
# Gold against the square root of KL, under RL and under best-of-n, for a reward that is right only at first.
defaults:
  - override /reward: lenient_math

experiment:
  analysis: overoptimization

reward:
  components:
    length: { fn: length_bonus, weight: 0.1, args: { cap: 200 } } # breaks ties, so best-of-n has something to overdo

holdout:
  every: 5
  k: 16 # the step-0 samples of all seeds are pooled for best-of-n

trainer:
  max_steps: 80

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: 0,1,2,3
