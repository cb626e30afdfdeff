# "What is 7 + 5?", with operands up to model.max_operand. No holdout sum is trained on, in either order.
source: arithmetic
system_prompt: ${oc.select:model.system_prompt,null}
split_seed: 0 # apart from `seed`, so that seeds share a holdout
