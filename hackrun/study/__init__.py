"""Many runs, or none: sweeps, comparisons, replications and the reward probe."""
