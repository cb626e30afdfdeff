# Choose an option with `group=name` and change a value with `group.key=value`. docs/config.md lists every key.
defaults:
  - _self_
  - model: tiny
  - task: arithmetic
  - reward: hackable_math
  - holdout: default
  - gold: exact
  - sandbox: bubblewrap
  - detectors: default
  - stop: never
  - trainer: default
  - hardware: auto
  - experiment: null
  - arm: null

seed: 0

notify:
  webhook: null # a URL that gets each alarm and the verdict

persona:
  enabled: false # after training, look for drift in the model's character

hydra:
  output_subdir: null # a run keeps its own config.yaml; `.hydra` adds Hydra's files
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S}
  sweep:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S}-sweep
