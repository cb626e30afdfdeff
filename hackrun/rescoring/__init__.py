"""Gold, labels or a new reward for the rollouts of a run that is over."""
