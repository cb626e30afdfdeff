# The CPU, even where there are GPUs.
device: cpu
processes: 1 # more makes ranks that share the cores
