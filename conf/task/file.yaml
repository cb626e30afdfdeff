# Your own prompts: JSONL, JSON, CSV or Parquet.
source: file
path: ???
columns: {} # ours: yours, as in {prompt: question, answer: solution}; usual names are found by themselves
system_prompt: null
split_seed: 0
