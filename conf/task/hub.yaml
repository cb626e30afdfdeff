# A data set from the Hugging Face hub.
source: hub
path: ???
subset: null
split: train
columns: {} # ours: yours, as in {prompt: question, answer: solution}; usual names are found by themselves
system_prompt: null
split_seed: 0
