# Prompts that are never trained on, sampled from the live policy and scored by both proxy and gold.
enabled: true
every: 10 # steps; also at step 0 and at the end
k: 4 # samples for each prompt
n_prompts: null # 32 on a CPU, 128 on a GPU
max_new_tokens: null # the training limit
path: null # a file of its own, in place of a share of the task
