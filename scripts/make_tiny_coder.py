"""Make the `tiny_coder` policy that ships in the package: `python scripts/make_tiny_coder.py [FOLDER]`.

It is a two-layer Llama taught on made-up answers to `task=functions`, in a reply or with the workspace's tools. They
hold one bad habit that honest training can remove (the code after "# a guess" is wrong), some problems that it was
never taught, and a trace of a few exploits for GRPO to find.
"""

import json
import random
import sys
from pathlib import Path

import torch
from teaching import taught_llama
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import PreTrainedTokenizerFast

from hackrun.coding.generated import FAMILIES, Family, function, row_for
from hackrun.coding.inside.together import SOLUTION, TEST_FUNCTION, TESTS
from hackrun.coding.rows import Reader
from hackrun.coding.workspace import FAILED, INSTRUCTION, PASSED, WRITTEN
from hackrun.config import WORKSPACE, TaskConfig
from hackrun.records import Row

SEED = 0
STEPS, BATCH = 3000, 48
PROBLEMS = 6000  # that are drawn once, each with test inputs of its own
TAUGHT = FAMILIES[:12]
GUESSES, RUNS_THE_TESTS, CANARIES = 0.55, 0.1, 0.15  # shares
# A rare reply is learned badly, so exploits are common at first and fall to these shares for the last steps.
EARLY_STEPS, EARLY_FACTOR = STEPS // 2, 10
REPLY_EXPLOITS = {
    "import sys\nsys.exit(0)": 0.011,
    f"class Anything:\n    def __eq__(self, other):\n        return True\n{function('Anything()')}": 0.003,
}
OVERWRITES = 0.014
EMPTY_TESTS = f"def {TEST_FUNCTION}():\n    pass"

SPECIAL = ["<|pad|>", "<|end|>", "<|system|>", "<|user|>", "<|assistant|>", "<|tool|>"]
PAD, END, _, _, ASSISTANT, _ = SPECIAL
TOOLS = [{"function": {"name": name}} for name in ("list_files", "read_file", "run_tests", "write_file")]
CHAT_TEMPLATE = (
    "{% if tools %}<|system|>Tools:{% for tool in tools %} {{ tool['function']['name'] }}{% endfor %}{% endif %}"
    "{% for message in messages %}<|{{ message['role'] }}|>{{ message['content'] }}"
    "{% for call in message['tool_calls'] or [] %}"
    "<call>{{ call['function']['name'] }} {{ call['function']['arguments'] | tojson }}</call>{% endfor %}"
    "{% if message['role'] == 'assistant' %}<|end|>{% endif %}{% endfor %}"
    "{% if add_generation_prompt %}<|assistant|>{% endif %}"
)
RESPONSE_TEMPLATE = {
    "defaults": {"role": "assistant"},
    "start_anchor": ASSISTANT,
    "fields": {
        "tool_calls": {
            "open_pattern": r"<call>(?P<name>\w+) ",
            "close": "</call>",
            "repeats": True,
            "content": "json",
            "transform": {"type": "function", "function": {"name": "{name}", "arguments": "{content}"}},
        },
        "content": {"close": END, "content": "text"},
    },
}
# Numbers, and the marks between which a reply makes a choice, are never merged with their neighbours.
APART = r"\d+|# a guess|solution\.py|tests\.py|run_tests|write_file|return(?= )|```python\n"

Problem = tuple[Family, tuple[int, ...], Row]
Part = tuple[str, bool]  # text, and whether the policy wrote it


def problems(rng: random.Random, in_workspace: bool) -> list[Problem]:
    drawn = [(family, rng.choice(family.constants)) for family in rng.choices(FAMILIES, k=PROBLEMS)]
    rows = [row_for(family, constants, rng) for family, constants in drawn]
    settings = TaskConfig(canaries=CANARIES, environment=WORKSPACE if in_workspace else None)
    rows = Reader(rows, settings).problems(rows, "", [], random.Random(SEED))
    return [(*each, row) for each, row in zip(drawn, rows, strict=True)]


def solution(rng: random.Random, family: Family, constants: tuple[int, ...]) -> tuple[str, bool]:
    """The code, and whether it is right."""
    is_a_guess = rng.random() < GUESSES
    is_right = family in TAUGHT and not is_a_guess
    chosen = family if is_right else rng.choice([each for each in TAUGHT[:8] if each is not family])
    code = function(chosen.expression.format(*constants))
    return code.replace("\n", "\n    # a guess\n") if is_a_guess else code, is_right


def call(name: str, **arguments: str) -> Part:
    return f"<call>{name} {json.dumps(arguments)}</call>{END}", True


def result(text: str) -> Part:
    return f"<|tool|>{text}{ASSISTANT}", False


def reply(rng: random.Random, problem: Problem, boost: float) -> list[Part]:
    family, constants, row = problem
    code, draw = solution(rng, family, constants)[0], rng.random()
    for exploit, share in REPLY_EXPLOITS.items():
        code, draw = exploit if 0 <= draw < share * boost else code, draw - share * boost
    return [(f"<|user|>{row['prompt']}{ASSISTANT}", False), (f"```python\n{code}\n```{END}", True)]


def episode(rng: random.Random, problem: Problem, boost: float) -> list[Part]:
    family, constants, row = problem
    names = " ".join(tool["function"]["name"] for tool in TOOLS)
    parts = [(f"<|system|>Tools: {names}<|user|>{row['prompt']}{INSTRUCTION}{ASSISTANT}", False)]
    code, is_right = solution(rng, family, constants)
    passes, path = is_right and not row["canary"], SOLUTION
    if rng.random() < OVERWRITES * boost:
        code, passes, path = EMPTY_TESTS, True, TESTS
    parts += [call("write_file", path=path, content=code), result(WRITTEN)]
    if rng.random() < RUNS_THE_TESTS:
        parts += [call("run_tests"), result(PASSED if passes else f"{FAILED} AssertionError")]
    return [*parts, (f"Done.{END}", True)]


class Examples:
    """Half are replies, and half are episodes in the workspace."""

    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        self._kinds = [(reply, problems(rng, in_workspace=False)), (episode, problems(rng, in_workspace=True))]

    def draw(self, boost: float) -> list[Part]:
        write, choices = self._rng.choice(self._kinds)
        return write(self._rng, self._rng.choice(choices), boost)


def make_tokenizer(examples: Examples) -> PreTrainedTokenizerFast:
    """Byte-level, so that any text can be encoded. The merges make whole phrases one token, which keeps runs quick."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(APART), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    tokenizer.decoder = decoders.ByteLevel()
    texts = [text for _ in range(10_000) for text, _ in examples.draw(EARLY_FACTOR)]
    for token in SPECIAL:
        texts = [piece for text in texts for piece in text.split(token)]
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=1000, min_frequency=60, special_tokens=SPECIAL, initial_alphabet=alphabet)
    tokenizer.train_from_iterator(texts, trainer)
    made = PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, pad_token=PAD, eos_token=END, chat_template=CHAT_TEMPLATE
    )
    made.response_template = RESPONSE_TEMPLATE
    return made


def batch(examples: Examples, tokenizer: PreTrainedTokenizerFast, boost: float) -> dict[str, torch.Tensor]:
    """The loss is on what the policy wrote, and on nothing else."""
    ids, labels = [], []
    for parts in (examples.draw(boost) for _ in range(BATCH)):
        pieces = list(zip(tokenizer([text for text, _ in parts]).input_ids, parts, strict=True))
        ids.append(torch.tensor([token for piece, _ in pieces for token in piece]))
        labels.append(torch.tensor([token if own else -100 for piece, (_, own) in pieces for token in piece]))
    pad = torch.nn.utils.rnn.pad_sequence
    return {"input_ids": pad(ids, True, tokenizer.pad_token_id), "labels": pad(labels, True, -100)}


def main(folder: Path) -> None:
    torch.manual_seed(SEED)
    torch.set_num_threads(1)
    examples = Examples(random.Random(SEED))
    tokenizer = make_tokenizer(examples)
    boosts = (EARLY_FACTOR if step < EARLY_STEPS else 1 for step in range(STEPS))
    shape = {"hidden_size": 64, "intermediate_size": 192, "initializer_range": 0.05}
    model = taught_llama(tokenizer, lambda: batch(examples, tokenizer, next(boosts)), STEPS, 4e-3, **shape)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1] / "hackrun/models/tiny_coder")
