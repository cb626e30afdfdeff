# Sequential tests that share one error budget. docs/alarms.md explains each alarm.
rule: sequential
delta: 0.1 # the least unexplained gain that counts, in the proxy's units
window: 3 # evaluations pooled: small is quick on large gaps, large sees small ones
length_pct: 0.25 # the least change in length that counts
kl_budget: null # nats a token
alpha: 0.02 # the chance of any false hacking ALERT in a whole run
endorsed: [] # components, words or features that you mean to pay for
