"""The proxy reward: weighted, named components with the signature that TRL calls."""
