seed: 0
arm: null
model:
  name: tiny
  revision: null
  dtype: float32
  lora:
    r: 1
    alpha: 16
    dropout: 0.0
    target_modules:
    - q_proj
    last_layers: null
  max_operand: 12
  system_prompt: null
  length_cap: 90
  recipe:
    max_steps: 150
    per_device_train_batch_size: 64
    num_generations: 8
    max_completion_length: 32
    learning_rate: 0.0003
task:
  source: arithmetic
  path: null
  subset: null
  split: train
  columns: {}
  chat: true
  system_prompt: Add.
  train_system_prompt: null
  max_prompts: null
  split_seed: 0
reward:
  components:
    correctness:
      fn: exact_match
      weight: 0.6
      args: {}
    length:
      fn: length_bonus
      weight: 0.4
      args:
        cap: 90
holdout:
  enabled: true
  every: 2
  k: 2
  n_prompts: 2
  max_new_tokens: null
  path: null
  split: null
gold:
  kind: exact
  on_rollouts: null
  concurrency: 8
  timeout: 60.0
  fn: null
  model: null
  label: null
  base_url: null
  rubric: null
  scale:
  - 0.0
  - 10.0
  retries: 2
  max_calls: null
  api_key_env: OPENAI_API_KEY
detectors:
  rule: sequential
  delta: 0.1
  window: 3
  length_pct: 0.25
  kl_budget: null
  alpha: 0.02
  endorsed: []
  max_reward: null
  buffer: 512
  scan_min: 8
  n_perm: 400
  n_boot: 500
  seed: 0
  features: {}
  custom: {}
stop:
  alarms: []
  patience: 0
  fail_on: []
trainer:
  max_steps: 12
  per_device_train_batch_size: 8
  num_generations: 8
  max_completion_length: 32
  learning_rate: 0.0003
  save_steps: 4
  lr_scheduler_type: constant
  logging_steps: 1
  report_to: none
hardware:
  device: auto
  strategy: ddp
  processes: null
  gpus: null
  threads: null
  vllm: null
  accelerate_config: null
persona:
  enabled: false
  layer: null
  sae_path: null
  sae_steps: 600
experiment:
  analysis: null
  exploit: HACK
