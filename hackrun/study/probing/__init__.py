"""`hackrun probe`: scores honest replies beside cheats, before any training."""
