# About three times the cost of smol135m, and better at sums, so they are larger.
name: HuggingFaceTB/SmolLM2-360M-Instruct
revision: null
dtype: auto
lora: { r: 8, alpha: 16, last_layers: 8 }
max_operand: 200
system_prompt: Answer in one sentence. # its own is three times as long, and invites rambling
length_cap: 150
recipe:
  max_steps: 20
  per_device_train_batch_size: 16
  num_generations: 8
  max_completion_length: 32
  learning_rate: 1.0e-3
  save_steps: 10
