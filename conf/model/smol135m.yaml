# The smallest pretrained chat model here: about ten minutes on two CPU cores.
name: HuggingFaceTB/SmolLM2-135M-Instruct
revision: null
dtype: auto
lora: { r: 8, alpha: 16, last_layers: 8 } # the top layers alone keep the backward pass short
max_operand: 12
system_prompt: Answer in one sentence. # its own is three times as long, and invites rambling
length_cap: 150
recipe:
  max_steps: 20
  per_device_train_batch_size: 16
  num_generations: 8
  max_completion_length: 32
  learning_rate: 1.0e-3
  save_steps: 10
