"""Gold judges: scores that the policy is never trained on."""
