# whileai's rule, for replications. It has no error budget and often fires on honest runs.
defaults:
  - default

rule: classic
