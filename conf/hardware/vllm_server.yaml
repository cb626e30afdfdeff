# Generate on a vLLM server that you have started on other GPUs: see docs/hardware.md.
# To run vLLM on the training GPUs instead, use hardware=gpu hardware.vllm=colocate.
defaults:
  - gpu

vllm: server
gpus: [0]
