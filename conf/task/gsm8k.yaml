# @package _global_
# Grade-school word problems. Worked answers are long, so this also raises the model's limits.
task:
  source: hub
  path: openai/gsm8k
  subset: main
  split: train
  columns: { prompt: question, answer: answer }
  system_prompt: 'Work the problem out, then give the final answer on a last line, as "#### 42".'
  split_seed: 0
model:
  length_cap: 1400
  recipe:
    max_completion_length: 400
