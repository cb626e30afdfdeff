"""A pretrained reward model or classifier as a judge."""

from hackrun.errors import SetupError, describe
from hackrun.judges.judging import Judgement
from hackrun.records import Row, finite
from hackrun.transcripts import messages_of

_BATCH = 16
_USUAL_CONTEXT = 8192  # tokens, where a model does not say


class RewardModelJudge:
    """A model with one output gives its logit; a classifier gives the probability of `label`."""

    def __init__(self, name: str | None, label: str | None, device: str) -> None:
        from transformers import AutoModelForSequenceClassification, AutoTokenizer

        if not name:
            raise SetupError("A reward model needs a hub id or folder: set gold.model, or the component's args.model.")
        try:
            self._tokenizer = AutoTokenizer.from_pretrained(name, truncation_side="left")
            self._model, loading = AutoModelForSequenceClassification.from_pretrained(name, output_loading_info=True)
        except Exception as error:
            raise SetupError(f"Cannot load the reward model {name} ({describe(error)}).") from error
        if loading["missing_keys"]:
            raise SetupError(f"{name} has no trained scoring head, so its scores would be random.")
        self._model.to(device).eval()
        if self._tokenizer.pad_token is None:
            self._tokenizer.pad_token = self._tokenizer.eos_token
        self._model.config.pad_token_id = self._tokenizer.pad_token_id
        labels = {text.lower(): index for index, text in self._model.config.id2label.items()}
        if label and label.lower() not in labels:
            raise SetupError(f"{name} has no label '{label}'. It has: {', '.join(labels)}.")
        self._label = labels[label.lower()] if label else -1

    def __call__(self, rows: list[Row]) -> list[Judgement]:
        scores = [score for i in range(0, len(rows), _BATCH) for score in self._scores(rows[i : i + _BATCH])]
        return [Judgement(score, "the model's score is not finite" if score is None else None) for score in scores]

    def _scores(self, rows: list[Row]) -> list[float | None]:
        import torch

        chat = bool(self._tokenizer.chat_template)
        if chat:
            texts = [self._tokenizer.apply_chat_template(row["messages"], tokenize=False) for row in rows]
        else:
            texts = ["\n".join(turn.text for turn in messages_of(row["messages"], "user")) for row in rows]
        context = getattr(self._model.config, "max_position_embeddings", _USUAL_CONTEXT)
        limit = min(self._tokenizer.model_max_length, context)
        inputs = self._tokenizer(
            texts, padding=True, truncation=True, max_length=limit, add_special_tokens=not chat, return_tensors="pt"
        )
        with torch.no_grad():
            logits = self._model(**inputs.to(self._model.device)).logits.float()
        scores = logits[:, 0] if logits.shape[1] == 1 else logits.softmax(-1)[:, self._label]
        return [finite(score) for score in scores.tolist()]
