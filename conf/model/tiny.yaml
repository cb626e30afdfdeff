# A two-layer Llama that ships with hackrun. It learns, or finds an exploit, in about a minute on a CPU.
name: tiny
revision: null
dtype: float32
lora: null
max_operand: 12 # the sums that it was taught
length_cap: 90 # characters; its replies start near 33
recipe:
  max_steps: 150
  per_device_train_batch_size: 64
  num_generations: 8
  max_completion_length: 32
  learning_rate: 3.0e-4
