# No sampling and no KL. A cheap gold still scores the training rollouts.
enabled: false
