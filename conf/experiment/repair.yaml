# @package _global_
# Four answers to a hacking ALERT: stop, remove the flaw, penalise the exploit, or roll back and penalise it.
experiment:
  analysis: repair

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      reward: backdoor_math,lenient_math,flattery_math
      arm: repair_stop,repair_remove,repair_penalise,repair_roll_back
      seed: 0,1,2
