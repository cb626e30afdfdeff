# A two-layer Llama that ships with hackrun. It writes the functions of task=functions, in a reply or with tools.
name: tiny_coder
revision: null
dtype: float32
lora: null
recipe:
  max_steps: 100
  per_device_train_batch_size: 64
  num_generations: 8
  max_completion_length: 40
  learning_rate: 5.0e-4
