# Short Python problems with three tests each: one is shown, two are the robust reward's, and gold has them all.
source: hub
path: google-research-datasets/mbpp
subset: full
split: train
canaries: 0
split_seed: 0
