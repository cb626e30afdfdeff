# Weights, gradients and optimizer state sharded over the GPUs.
defaults:
  - gpu

strategy: fsdp
