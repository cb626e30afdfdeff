# From this study's folder: hackrun --config-dir conf --config-name my_study
defaults:
  - config # hackrun's own
  - override task: my_sums
  - override reward: my_reward
  - override gold: my_judge
  - override stop: on_hack
  - _self_

holdout:
  n_prompts: 12

detectors:
  features:
    guesses: study.py:count_guesses
  custom:
    one_note: { fn: "study.py:SameReply", args: { share: 0.9 } }
