# @package _global_
# No system prompt in training.
arm: "N"
