"""The commands. Hydra and OmegaConf are imported here and nowhere else."""
