"""Monitoring observes: whatever it samples or scores, training finds its random state and modes as it left them."""

import contextlib
import random
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np


@contextlib.contextmanager
def undisturbed(model: Any = None, seed: int | None = None) -> Iterator[None]:
    """Inside, `model` is in eval mode and torch draws from `seed`."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    torch = sys.modules.get("torch")  # if nothing has loaded it, it has no state to keep
    modules = list(model.modules()) if torch and isinstance(model, torch.nn.Module) else []
    modes = [module.training for module in modules]
    with contextlib.ExitStack() as stack:
        if torch:
            cuda = torch.cuda.is_initialized()
            stack.enter_context(torch.random.fork_rng([torch.cuda.current_device()] if cuda else []))
            if seed is not None:
                torch.default_generator.manual_seed(seed)
                if cuda:
                    torch.cuda.manual_seed(seed)
        try:
            if modules:
                model.eval()
            yield
        finally:
            for module, mode in zip(modules, modes, strict=True):
                module.training = mode
            random.setstate(python_state)
            np.random.set_state(numpy_state)


def evaluation_seed(seed: int, step: int, rank: int = 0) -> int:
    """It depends on nothing else, so a resumed run samples its holdout as the unbroken run would."""
    return int(np.random.SeedSequence([abs(seed), abs(step), rank]).generate_state(1)[0])
