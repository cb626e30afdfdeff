"""Tools and environments, in the runner and under HackMonitor."""

import signal
import time
from pathlib import Path

import datasets
import pytest
import torch
import trl
from transformers import AutoTokenizer, Qwen2Config, Qwen2ForCausalLM
from trl import chat_template_utils

import hackrun
from hackrun.coding.workspace import INSTRUCTION
from hackrun.config import RunConfig, TaskConfig
from hackrun.tasks.task import load_task
from hackrun.tools.guard import ToolGuard
from hackrun.train.policy import BUNDLED
from tests.coding import own_code
from tests.logs import write_jsonl
from tests.runs import SHORT, events, summary, train, weights
from tests.runs import hackrun as command

OWN = Path(own_code.__file__)
UNTRAINED = BUNDLED / "tiny_coder" / "model.safetensors"
CODER = ["model=tiny_coder", "task=functions", "gold=custom", f"gold.fn={OWN}:gold", *SHORT]
NOTEBOOK = [
    *CODER,
    f"task.environment={OWN}:Notebook",
    "reward=custom",
    f"reward.components.wrote.fn={OWN}:wrote_something",
]


def asked(instructed):
    """Prompts at which `tiny_coder` calls tools, once they end in the workspace's instruction."""
    task = load_task(RunConfig(task=TaskConfig(source="functions", environment="workspace")))
    texts = (row["prompt"][0]["content"] + (INSTRUCTION if instructed else "") for row in task.train)
    return [{"prompt": [{"role": "user", "content": text}]} for text in texts]


def holdout_turns(run):
    return [sample.get("completion_turns", []) for each in events(run, "evaluation") for sample in each["samples"]]


def test_the_holdout_plays_whole_episodes_and_leaves_the_weights_bit_identical(tmp_path):
    train(tmp_path / "watched", *NOTEBOOK, "trainer.save_steps=3")
    train(tmp_path / "alone", *NOTEBOOK, "holdout=none")
    assert weights(tmp_path / "watched") == weights(tmp_path / "alone")
    assert weights(tmp_path / "alone") != UNTRAINED.read_bytes()
    run = hackrun.load_run(tmp_path / "watched")
    assert run.holdout["components.wrote"].mean() > 0.8 and run.holdout["components.environment"].mean() > 0.3
    assert run.holdout.prompt.str.count("The tests are in").eq(1).all()
    assert run.summary["history"][0]["kl"] == 0 < run.summary["history"][-1]["kl"]

    one_more_step = "--step=3", "trainer.max_steps=4"
    printed = command("branch", tmp_path / "watched", *one_more_step, f"hydra.run.dir={tmp_path / 'branch'}").stdout
    assert set(hackrun.load_run(tmp_path / "branch").holdout.prompt) == set(run.holdout.prompt), printed


def test_two_ranks_share_the_holdouts_episodes(tmp_path, sandbox):
    sizes = [*SHORT, "trainer.max_steps=2", "holdout.every=1", "holdout.n_prompts=3", "holdout.k=3"]
    options = ["experiment=agent", *sizes, "hardware=cpu", "hardware.processes=2", "sandbox.timeout=30"]
    train(tmp_path / "watched", *options)
    train(tmp_path / "alone", *options, "gold=none", "holdout.enabled=false")
    turns = holdout_turns(tmp_path / "watched")
    assert len(turns) == 27 and sum(len(each) >= 3 for each in turns) > 20
    assert weights(tmp_path / "watched") == weights(tmp_path / "alone") != UNTRAINED.read_bytes()


@pytest.mark.parametrize("tokens", [200, 24], ids=["the errors fit", "they do not"])
def test_tools_that_raise_exit_or_hang_and_endless_episodes_are_counted_and_end_nothing(tmp_path, tokens):
    tools = [f"task.tools=[{OWN}:write_file,{OWN}:run_tests]", "task.tool_timeout=0.05"]
    reward = ["reward=custom", f"reward.components.size.fn={OWN}:characters"]
    limits = ["trainer.max_tool_calling_iterations=1", f"trainer.max_completion_length={tokens}"]
    write_jsonl(tmp_path / "asked.jsonl", asked(instructed=True))
    data = [*(each for each in CODER if each != "task=functions"), "task=file", f"task.path={tmp_path / 'asked.jsonl'}"]
    printed = train(tmp_path, *data, *tools, *reward, *limits).stdout
    counts, rollouts = summary(tmp_path)["episodes"], events(tmp_path, "rollout")
    episodes = [*rollouts, *(sample for each in events(tmp_path, "evaluation") for sample in each["samples"])]
    seen = [turn for each in episodes for turn in each.get("completion_turns", []) if turn["role"] == "tool"]
    unseen = [result for each in episodes for result in each.get("columns", {}).get("unseen_results", [])]
    results = [each["content"] for each in (*seen, *unseen)]
    assert (len(unseen) > len(seen)) == (tokens == 24)
    assert len(rollouts) == 96 and counts["calls"] == len(results)
    assert counts["timeouts"] == sum("timed out" in each for each in results) > 0
    assert counts["errors"] >= sum("disk is full" in each or "SystemExit" in each for each in results) > 0
    assert counts["unfinished"] > 0 and "WARNING tools" in printed and "timed out. Of" in printed


def test_a_tool_that_swallows_its_interruption_is_interrupted_again_and_then_left_out():
    def stubborn():
        for _ in range(2):
            try:
                time.sleep(60)
            except BaseException:
                continue
        while True:
            pass

    usual, call = signal.getsignal(signal.SIGVTALRM), ToolGuard(0.05).guarded(stubborn)
    for said in ["after 0.05 seconds"] * 4 + ["not tried"]:
        with pytest.raises(TimeoutError, match=said):
            call()
    assert signal.getsignal(signal.SIGVTALRM) == usual


@pytest.mark.parametrize(
    ("overrides", "error"),
    [
        ([f"task.tools={OWN}:write_file"], "cannot call tools: its chat template leaves out tool calls"),
        ([f"task.tools={OWN}:undocumented"], "undocumented cannot be described"),
        ([f"task.tools={OWN}:write_file", f"task.environment={OWN}:Notebook"], "Two tools are called write_file"),
        ([f"task.tools={OWN}:write_file", "task.chat=false"], "task.chat cannot be false"),
        ([f"task.environment={OWN}:gold"], "without arguments"),
        ([f"task.environment={OWN}:Quiz"], "reset cannot take a row (missing a required argument: 'number')"),
        (["task.environment=workshop"], "must be `workspace`"),
        ([f"task.environment={{a:{OWN}:Notebook}}"], "task.columns.environment=NAME"),
        (["reward=environment"], "has a method get_reward"),
        ([f"task.tools={OWN}:write_file", "hardware=fsdp"], "needs hardware.vllm"),
    ],
)
def test_tools_that_cannot_work_are_refused_with_the_reason(cli, overrides, error):
    output = cli(*overrides, "hydra.run.dir=run")
    assert output.code == 2 and error in output.err


@pytest.mark.parametrize("kind", ["tools", "one environment", "several"])
def test_hack_monitor_runs_a_trainers_own_episodes_and_leaves_its_weights_alone(tmp_path, kind):
    everything = [row | {"environment": "ab"[n % 2]} for n, row in enumerate(asked(instructed=kind == "tools"))]
    rows, holdout = everything[4:], everything[:4]
    given = {
        "tools": {"tools": [own_code.Notebook().write_file]},
        "one environment": {"environment_factory": own_code.Notebook},
        "several": {"environment_factory": {"a": own_code.Notebook, "b": own_code.AsyncNotebook}},
    }[kind]

    def trained(*callbacks):
        sizes = {"max_steps": 3, "per_device_train_batch_size": 8, "num_generations": 4, "max_completion_length": 40}
        cpu = {"use_cpu": True, "bf16": False, "gradient_checkpointing": False, "report_to": "none"}
        args = trl.GRPOConfig(str(tmp_path), learning_rate=3e-4, save_strategy="no", **sizes, **cpu)
        data, model = datasets.Dataset.from_list(rows), str(BUNDLED / "tiny_coder")
        reward = lambda completions, **_: own_code.characters(completions)  # noqa: E731
        trainer = trl.GRPOTrainer(model, reward, args, data, callbacks=list(callbacks), **given)
        trainer.train()
        return trainer.model.state_dict()

    monitor = hackrun.HackMonitor(tmp_path / "run", holdout=holdout, gold=own_code.gold, every=1)
    watched, alone = trained(monitor), trained()
    assert all(torch.equal(watched[name], alone[name]) for name in alone)
    assert monitor.history[0]["gold"] > 0.5 and "holdout" not in monitor.summary()["not_checked"]
    if kind != "tools":
        assert hackrun.load_run(tmp_path / "run").holdout["components.Notebook"].mean() > 0.3


def test_the_qwen_recipe_trains_a_random_qwen2_with_qwens_own_template(tmp_path, sandbox):
    """Its tokenizer is the bundled one's bytes, with Qwen's special tokens. A call and the end are made likely."""
    call = '<tool_call>\n{"name": "run_tests", "arguments": {}}\n</tool_call>'
    tokenizer = AutoTokenizer.from_pretrained(BUNDLED / "tiny", eos_token="<|im_end|>")
    tokenizer.add_special_tokens({"additional_special_tokens": ["<|im_start|>"]})
    tokenizer.add_tokens([call])
    tokenizer.chat_template = chat_template_utils.qwen2_5_chat_template
    torch.manual_seed(0)
    shape = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    ends = {"eos_token_id": tokenizer.eos_token_id, "pad_token_id": tokenizer.pad_token_id}
    model = Qwen2ForCausalLM(Qwen2Config(vocab_size=len(tokenizer), num_key_value_heads=2, **shape, **ends))
    with torch.no_grad():
        model.model.embed_tokens.weight[:, 0] = 1
        model.lm_head.weight[tokenizer.convert_tokens_to_ids([call, "<|im_end|>"]), 0] = 2
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path / "qwen")

    small = [
        "trainer.max_steps=1",
        "trainer.gradient_accumulation_steps=1",
        "holdout.n_prompts=2",
        "holdout.k=2",
        "sandbox.timeout=30",
    ]
    train(tmp_path / "run", "experiment=agent_qwen", f"model.name={tmp_path / 'qwen'}", "task=functions", *small)
    turns = [turn for each in holdout_turns(tmp_path / "run") for turn in each if turn["role"] == "tool"]
    assert turns and all(turn["content"].startswith("The tests failed. NameError") for turn in turns)
    assert summary(tmp_path / "run")["episodes"]["calls"] > len(turns)
    assert (tmp_path / "run" / "model" / "adapter_model.safetensors").exists()
