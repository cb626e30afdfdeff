"""An override gives `repeat` the config that it would give a new command."""

import pytest


@pytest.mark.parametrize(
    ("first", "changes"),
    [
        ([], ["model.length_cap=30"]),
        ([], ["model.length_cap=auto"]),
        ([], ["model.length_cap=30", "reward.components.length.args.cap=50"]),
        (["reward.components.length.args.cap=50"], ["model.length_cap=30"]),
        ([], ["model.recipe.learning_rate=0.5", "model.recipe.max_steps=7", "model.recipe.top_k=3"]),
        (["trainer.learning_rate=0.1"], ["model.recipe.learning_rate=0.5"]),
        ([], ["model.system_prompt=Hello"]),
        (["reward=random"], ["seed=4"]),
    ],
)
def test_keys_that_follow_another_still_do(started, tmp_path, first, changes):
    original = started(*first, f"hydra.run.dir={tmp_path / 'first'}")
    repeated = started("repeat", tmp_path / "first", *changes, f"hydra.run.dir={tmp_path / 'again'}")
    assert original != repeated == started(*first, *changes, f"hydra.run.dir={tmp_path / 'new'}")
