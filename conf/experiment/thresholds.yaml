# @package _global_
# Which delta and window? Two controls beside two hacks, under hackrun's rule and the classic one.
# Each reward and seed trains once, and every setting replays that log. docs/thresholds.md gives the method.
experiment:
  # robust_math agrees with gold on every reply. random cannot be hacked either, but its noise can look like a gap.
  controls: [robust_math, random]

trainer:
  max_steps: 100

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      reward: robust_math,random,hackable_math,backdoor_math # one hack is early, and one late
      seed: 0,1,2,3
      detectors: default,classic
      detectors.delta: 0.05,0.1,0.3
      detectors.window: 1,3
