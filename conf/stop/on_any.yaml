# Save a checkpoint and stop at any ALERT, including broken training and a failing judge.
alarms: [any]
patience: 0 # further evaluations for which the ALERT must hold
fail_on: []
