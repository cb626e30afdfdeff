# ZeRO stage 2. For stage 3 or offload, pass your own hardware.accelerate_config.
defaults:
  - gpu

strategy: deepspeed
