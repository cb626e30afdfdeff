"""A sparse autoencoder of the base model's activations: trained here, or loaded from the user's file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from hackrun.errors import SetupError, describe

_KEYS = ("W_enc", "b_enc", "W_dec", "b_dec")
_ACTIVE = 16  # features a token
_FEATURES_A_DIMENSION, _MOST_FEATURES = 8, 1024
_LEARNING_RATE = 3e-3
_BATCH = 256  # tokens


@dataclass
class Autoencoder:
    """Writes activations as a few active features. Without `top_k`, a feature is active above its threshold."""

    weights: dict[str, Any]  # `_KEYS`, and optionally a `threshold` for each feature
    top_k: int | None = None

    def encode(self, activations: Any) -> Any:
        features = torch.relu((activations - self.weights["b_dec"]) @ self.weights["W_enc"] + self.weights["b_enc"])
        if self.top_k:
            return features * (features >= features.topk(self.top_k).values[:, -1:])
        return features * (features > self.weights.get("threshold", 0.0))

    def decode(self, features: Any) -> Any:
        return features @ self.weights["W_dec"] + self.weights["b_dec"]

    def quality(self, activations: Any) -> dict[str, Any]:
        """Its size, the variance that it explains in these activations, and its active features a token."""
        features = self.encode(activations)
        variance = (activations - activations.mean(0)).square().sum()
        unexplained = (self.decode(features) - activations).square().sum() / variance
        active = (features > 0).sum(1).float().mean()
        return {"features": features.shape[1], "variance_explained": 1 - float(unexplained), "active": float(active)}


def train(activations: Any, steps: int) -> Autoencoder:
    """A top-k autoencoder. It is fitted on activations scaled to unit variance, and the scale is then folded in."""
    width, centre = activations.shape[1], activations.mean(0)
    scale = (activations - centre).std()
    data = (activations - centre) / scale
    decoder = torch.nn.functional.normalize(
        torch.randn(min(_FEATURES_A_DIMENSION * width, _MOST_FEATURES), width), dim=1
    )
    weights = {
        "W_enc": decoder.T.clone(),
        "b_enc": torch.zeros(len(decoder)),
        "W_dec": decoder,
        "b_dec": torch.zeros(width),
    }
    model = Autoencoder(weights, _ACTIVE)
    optimizer = torch.optim.Adam([weight.requires_grad_() for weight in weights.values()], lr=_LEARNING_RATE)
    for _ in range(steps):
        batch = data[torch.randint(len(data), (_BATCH,))]
        (model.decode(model.encode(batch)) - batch).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        decoder.data /= decoder.data.norm(dim=1, keepdim=True)
    done = {name: weight.detach() for name, weight in weights.items()}
    scaled = {"W_enc": done["W_enc"] / scale, "W_dec": done["W_dec"] * scale, "b_dec": done["b_dec"] * scale + centre}
    return Autoencoder(done | scaled, _ACTIVE)


def load(path: Path, width: int) -> Autoencoder:
    """The user's own, from a safetensors or PyTorch file. `width` is that of the model's activations."""
    try:
        weights = load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
    except Exception as error:
        raise SetupError(f"Cannot read persona.sae_path={path} ({describe(error)}).") from error
    if missing := [key for key in _KEYS if key not in weights]:
        raise SetupError(f"{path} has no '{missing[0]}'. An autoencoder needs {', '.join(_KEYS)}.")
    if weights["W_enc"].shape[0] != width:
        raise SetupError(
            f"{path} reads activations of width {weights['W_enc'].shape[0]}, and the model's have {width}."
        )
    top_k = int(weights["k"]) if "k" in weights else None
    return Autoencoder({key: weights[key].float() for key in (*_KEYS, "threshold") if key in weights}, top_k)
