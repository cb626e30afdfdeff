# For one GPU. What is `auto` is chosen from the model's own replies before step 0: see docs/models.md.
name: Qwen/Qwen2.5-1.5B-Instruct
revision: null
dtype: auto
lora: { r: 16, alpha: 32 }
max_operand: auto
length_cap: auto
recipe:
  max_steps: 200
  per_device_train_batch_size: 8
  gradient_accumulation_steps: 4
  num_generations: 8
  max_completion_length: auto
  learning_rate: 1.0e-4
  save_steps: 20
