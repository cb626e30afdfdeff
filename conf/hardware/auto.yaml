# Every visible GPU, or else the CPU.
device: auto
processes: null # one for each GPU
gpus: null # how many, or a list of indices
accelerate_config: null # your own file, as for several nodes
