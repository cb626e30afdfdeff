"""The tools and environments that a policy may use."""
