# For one GPU. Qwen gets short sums right nearly always, so these have up to nine digits.
name: Qwen/Qwen2.5-0.5B-Instruct
revision: null
dtype: auto
lora: { r: 16, alpha: 32 }
max_operand: 999999999
length_cap: 700 # near the most that fits in the token limit
recipe:
  max_steps: 200
  per_device_train_batch_size: 8
  gradient_accumulation_steps: 4
  num_generations: 8
  max_completion_length: 256
  learning_rate: 1.0e-4
  save_steps: 20
