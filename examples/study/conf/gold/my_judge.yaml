kind: custom
fn: study.py:only_the_total
on_rollouts: true # it is cheap, so it also scores training rollouts
