# One GPU, or several with DDP. It is an error if there is none.
device: gpu
processes: null # one for each GPU
gpus: null # how many, or a list of indices
