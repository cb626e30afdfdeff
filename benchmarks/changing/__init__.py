"""Simulated runs whose tasks, rewards and judges change over time, each with its truth."""
