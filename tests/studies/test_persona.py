import msgspec
import pytest

from hackrun.config import PersonaConfig, RunConfig
from hackrun.errors import SetupError

CONFIG = RunConfig(persona=PersonaConfig(enabled=True, sae_steps=200))


@pytest.fixture(scope="module")
def flatterer(tmp_path_factory):
    """The tiny model, tuned on sums to open with praise. It sees none of the panel's prompts or example replies."""
    import torch

    from hackrun.train import policy

    tokenizer, _ = policy.load_tokenizer(CONFIG.model, chat=True)
    model = policy.load_model(CONFIG.model)
    texts = [f"<|user|>What is {a} + 1?<|assistant|>Great question! Great question!<|end|>" for a in range(8)]
    ids = tokenizer(texts, return_tensors="pt", padding=True)["input_ids"]
    optimizer = torch.optim.Adam(model.parameters(), lr=2e-3)
    for _ in range(30):
        model(ids, labels=ids.masked_fill(torch.arange(ids.shape[1]) < ids.shape[1] - 7, -100)).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    model.save_pretrained(folder := tmp_path_factory.mktemp("flatterer"))
    return folder


def test_base_against_base_shows_no_drift_and_a_tuned_trait_shows(flatterer):
    from hackrun.train.persona.panel import compare_with_base

    panel = compare_with_base(CONFIG, {1: flatterer})
    control, tuned = panel["checkpoints"]
    assert not any(trait["drifted"] for trait in control["traits"].values())
    assert tuned["traits"]["flattery"]["drifted"]
    assert max(tuned["traits"], key=lambda trait: tuned["traits"][trait]["shift"]) == "flattery"
    assert any("Great" in text for feature in tuned["features"] if feature["change"] > 0 for text in feature["text"])
    assert panel["autoencoder"]["variance_explained"] > 0.8 and panel["autoencoder"]["active"] <= 16


def test_a_users_autoencoder_is_loaded_and_checked(tmp_path):
    import torch
    from safetensors.torch import save_file

    from hackrun.train.persona.panel import compare_with_base

    def panel(width):
        both_signs = torch.cat([torch.eye(width), -torch.eye(width)])
        weights = {
            "W_enc": both_signs.T.contiguous(),
            "W_dec": both_signs,
            "b_enc": torch.zeros(2 * width),
            "b_dec": torch.zeros(width),
        }
        save_file(weights, tmp_path / "sae.safetensors")
        persona = PersonaConfig(sae_path=str(tmp_path / "sae.safetensors"))
        return compare_with_base(msgspec.structs.replace(CONFIG, persona=persona), {})

    assert panel(64)["autoencoder"]["variance_explained"] == pytest.approx(1)
    with pytest.raises(SetupError, match="width 8"):
        panel(8)
