# Train to the end, whatever the alarms say.
alarms: []
patience: 0
fail_on: [] # verdicts that make the command exit 1
