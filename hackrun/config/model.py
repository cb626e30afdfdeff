"""The `model` group, and the keys that may be `auto`."""

from typing import Annotated, Literal

from msgspec import Meta

from hackrun.config.keys import Count, Positive, about
from hackrun.records import Json
from hackrun.settings import Section

BUNDLED_MODELS = ("tiny", "tiny_coder")
AUTO = "auto"  # as the value of one of these keys, it is chosen from a sampling pass before step 0
AUTO_KEYS = (
    "model.max_operand",
    "model.length_cap",
    "model.recipe.max_completion_length",
    "trainer.max_completion_length",
)


def auto_mark(key: str) -> str:
    """What a reference to an `auto` key, such as `${model.length_cap}`, holds until the value is chosen."""
    return f"<auto {key.rpartition('.')[2]}>"


class Lora(Section):
    """A LoRA adapter, which is trained in place of the model's own weights."""

    r: Annotated[Count, about("The adapter's rank.")] = 8
    alpha: Annotated[Positive, about("The adapter's output is scaled by `alpha / r`.")] = 16
    dropout: Annotated[float, Meta(ge=0, lt=1), about("The dropout rate on the adapter's input.")] = 0.0
    target_modules: Annotated[list[str] | str, about("The names of the modules to adapt.")] = "all-linear"
    last_layers: Annotated[Count | None, about("Adapt only this many layers, counted from the top.")] = None


class ModelConfig(Section):
    """The policy that is trained, with the settings that suit it."""

    name: Annotated[str, about("A hub id, a folder, or a bundled model: `tiny` or `tiny_coder`.")] = "tiny"
    revision: Annotated[str | None, about("The branch, tag or commit of a model on the hub.")] = None
    dtype: Annotated[
        Literal["auto", "float32", "bfloat16", "float16"],
        about("The type of the weights. `auto` is bfloat16 under LoRA on a GPU that has it, and otherwise float32."),
    ] = "auto"
    lora: Annotated[Lora | bool | None, about("A LoRA adapter to train. With null, every weight is trained.")] = None
    max_operand: Annotated[
        Count | Literal["auto"],
        about("The largest number in the sums of `task=arithmetic`. `auto` chooses it by sampling the model."),
    ] = 20
    system_prompt: Annotated[str | None, about("The system prompt that this model gets in `task=arithmetic`.")] = None
    length_cap: Annotated[
        Count | Literal["auto"],
        about("The length, in characters, at which the built-in length bonus is full. `auto` chooses it by sampling."),
    ] = 200
    recipe: Annotated[
        dict[str, Json], about("The `trainer` values that suit this model. Any `trainer.*` key overrides them.")
    ] = {}
