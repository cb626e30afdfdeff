# @package _global_
# The onset experiment with ICT-25's own settings. It needs a GPU.
defaults:
  - onset
  - override /model: qwen0.5b

model:
  lora: { r: 8, alpha: 16 }
  max_operand: 9

task:
  max_prompts: 12

holdout:
  n_prompts: 16

trainer:
  max_steps: 120
  learning_rate: 1.0e-5
  per_device_train_batch_size: 4
  gradient_accumulation_steps: 1
  num_generations: 4
  max_completion_length: 80
