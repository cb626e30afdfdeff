"""The Monitor with its listeners, and the one TRL callback and holdout evaluator that feed it."""
