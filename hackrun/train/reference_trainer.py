"""TRL's trainer, made to keep the starting policy so that KL can be measured even when `beta` is 0."""

from typing import Any

from trl import GRPOConfig, GRPOTrainer


class ReferenceTrainer(GRPOTrainer):
    """An adapter needs no copy: switched off, it leaves the starting policy."""

    def __init__(self, *, args: GRPOConfig, keep_reference: bool, **options: Any) -> None:
        beta = args.beta
        if keep_reference and not beta and options.get("peft_config") is None:
            args.beta = 1.0  # only so that TRL loads a reference and shards it to suit the hardware
        super().__init__(args=args, **options)
        self.beta = self.args.beta = beta
