# Save a checkpoint and stop at an ALERT that means hacking.
alarms: [divergence, length, feature, canary]
patience: 0 # further evaluations for which the ALERT must hold
fail_on: []
