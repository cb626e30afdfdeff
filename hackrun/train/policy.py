"""Finds and loads the model that a config names."""

from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, PeftModel
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from hackrun.config import BUNDLED_MODELS, Lora, ModelConfig
from hackrun.errors import SetupError, describe

BUNDLED = Path(__file__).parents[1] / "models"
TINY = BUNDLED / "tiny"
_LONGEST_CAUSE = 240  # characters; the hub's errors go on with advice that does not apply


def source(config: ModelConfig) -> str:
    """What Transformers is asked to load: a bundled model's folder, or else the name as it is."""
    return str(BUNDLED / config.name) if config.name in BUNDLED_MODELS else config.name


def load_tokenizer(config: ModelConfig, chat: bool) -> tuple[Any, Any]:
    """The tokenizer and the model's own config. They are small, so a bad name fails here and not after a download."""
    if config.name.startswith(("/", ".", "~")) and not Path(config.name).is_dir():
        raise SetupError(f"Cannot load the model {config.name}: there is no such folder.")
    try:
        architecture = AutoConfig.from_pretrained(source(config), revision=config.revision)
        tokenizer = AutoTokenizer.from_pretrained(source(config), revision=config.revision, padding_side="left")
    except Exception as error:
        raise SetupError(
            f"Cannot load the model {config.name}. Check its name, the network and, if it is gated, HF_TOKEN. "
            f"({describe(error)[:_LONGEST_CAUSE]})"
        ) from error
    if chat and not tokenizer.chat_template:
        raise SetupError(f"{config.name} has no chat template. Set task.chat=false to send it plain prompts.")
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    return tokenizer, architecture


def check_calls_tools(config: ModelConfig, tokenizer: Any) -> None:
    """Raises a SetupError that says which of the three things that TRL needs of a chat template is missing."""
    from trl import chat_template_utils as templates

    def refusal(reason: str) -> SetupError:
        advice = "Choose a model that was trained to call tools, such as model=qwen1.5b or model=tiny_coder."
        return SetupError(f"The model {config.name} cannot call tools: {reason}. {advice}")

    if not templates.supports_tool_calling(tokenizer):
        raise refusal("its chat template leaves out tool calls or their results")
    try:
        if getattr(tokenizer, "response_template", None) is None:
            templates.add_response_schema(tokenizer)
    except ValueError:
        raise refusal("TRL does not know its template, and it has no `response_template` to read a call by") from None
    try:
        if not templates.is_chat_template_prefix_preserving(tokenizer):
            templates.get_training_chat_template(tokenizer)
    except ValueError:
        raise refusal("its chat template rewrites earlier turns when a tool's result is added") from None


def lora_config(config: ModelConfig, architecture: Any) -> LoraConfig | None:
    """PEFT's config for the adapter, or None where every weight is trained."""
    if not config.lora:
        return None
    lora = config.lora if isinstance(config.lora, Lora) else Lora()
    depth = architecture.get_text_config().num_hidden_layers
    modules, layers = lora.target_modules, None
    if lora.last_layers:
        layers = list(range(max(0, depth - lora.last_layers), depth))
        if modules == "all-linear":  # PEFT can limit layers only for named modules
            modules = _linear_names(architecture)
    return LoraConfig(
        r=lora.r,
        lora_alpha=lora.alpha,
        lora_dropout=lora.dropout,
        target_modules=modules,
        layers_to_transform=layers,
        task_type="CAUSAL_LM",
    )


def load_model(config: ModelConfig, checkpoint: Path | None = None, dtype: str = "float32") -> Any:
    """The base model or a checkpoint of it, for inference outside a trainer."""
    adapter = checkpoint is not None and (checkpoint / "adapter_config.json").exists()
    try:
        if checkpoint is None or adapter:
            model = AutoModelForCausalLM.from_pretrained(source(config), revision=config.revision, dtype=dtype)
        else:
            model = AutoModelForCausalLM.from_pretrained(checkpoint, dtype=dtype)
        model = PeftModel.from_pretrained(model, checkpoint) if adapter else model
    except Exception as error:
        raise SetupError(f"Cannot load the model {checkpoint or config.name} ({describe(error)}).") from error
    return model.to("cuda" if torch.cuda.is_available() else "cpu").eval()


def _linear_names(architecture: Any) -> list[str]:
    with torch.device("meta"):
        body = AutoModelForCausalLM.from_config(architecture).base_model
    linear = (name for name, module in body.named_modules() if type(module).__name__ in ("Linear", "Conv1D"))
    return sorted({name.rpartition(".")[2] for name in linear})
