# At an ALERT that means hacking: go back to the checkpoint to keep, repair the reward, and train on in RUN/branches/N.
alarms: [divergence, length, feature, canary]
patience: 0
fail_on: [] # it is the last branch's verdict that counts
max_rollbacks: 2
repair: null # overrides, such as ["reward=robust_math"]; unset, a penalty on the named exploits
