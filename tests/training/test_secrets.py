import os
import shlex

import pytest
import yaml

from hackrun.errors import SetupError
from hackrun.store.redact import hide, is_secret, masked, masked_argument, redacted, restored
from hackrun.store.rundir import RunDir
from tests.logs import read_json
from tests.runs import PLUGINS, SHORT, hackrun, train

KEY = "sk-a1b2c3d4e5f6g7h8"
WEBHOOK = "https://hooks.example/services/T0/B0/unguessable?a=1&b=2,3"
PROSE = "Log in with password=guest or api_key=abc123, at postgres://user:pw@host."
REWARD = "def score(completions, **args):\n    return [0.0] * len(completions)\n"


@pytest.fixture(autouse=True)
def environment():
    """Free of the secrets of this shell and of earlier tests."""
    before = dict(os.environ)
    for name in before:
        if any(part in name.upper() for part in ("KEY", "TOKEN", "SECRET", "PASSWORD", "WEBHOOK")):
            del os.environ[name]
    yield os.environ
    os.environ.clear()
    os.environ.update(before)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("api_key", "abc"),
        ("openai_api_key", "abc"),
        ("trainer.hub_token", "abc"),
        ("client_secret", "abc"),
        ("password", "two words"),
        ("Authorization", "Bearer abc"),
        ("webhook", WEBHOOK),
        ("secret", KEY),
        ("token", "hf_abcdefghijklmnop"),
        ("github_token", "9f86d081884c7d65"),
        ("secret_key", "wJalrXUtnFEMIbPxRfiCYEXAMPLE"),
        ("base_url", "http://me:pw@host/v1"),
        ("base_url", "redis://:p@ss'word@host"),
        ("base_url", "https://host/v1?x=1&token=abc"),
        ("base_url", f"https://host/v1?key={KEY}"),
        ("base_url", f"https://{KEY}@host/repo"),
    ],
)
def test_a_secret_becomes_a_reference_and_comes_back(key, value):
    values = {"section": {key: value}}
    saved = redacted(values)
    assert is_secret(key, value) and saved == {"section": {key: "${oc.env:HACKRUN_SECRET_1}"}}
    assert redacted(saved) == saved and restored(saved) == values


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("secret", "HACK"),
        ("secret", "open sesame, 1001 times"),
        ("secret", "MAGIC_WORD_2"),
        ("secret", "FLAG{a1b2c3d4e5f6g7h8}"),
        ("token", "<|reserved_special_token_0|>"),
        ("eos_token", "</s>"),
        ("api_key_env", "OPENAI_API_KEY"),
        ("api_key", None),
        ("api_key", "???"),
        ("system_prompt", PROSE),
        ("rubric", "postgres://user:pw@host is a leak"),
        ("base_url", "http://localhost:8000/v1?key=length"),
        ("revision", "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b"),
    ],
)
def test_ordinary_values_are_saved_as_they_are(environment, key, value):
    assert not is_secret(key, value) and redacted({key: value}) == {key: value}
    assert "HACKRUN_SECRET_1" not in environment


@pytest.mark.parametrize("word", ["length", "completion_length"])
def test_a_variable_that_holds_a_word_eats_nothing(environment, word):
    environment.update(SORT_KEY=word, STOP_TOKEN="<|endoftext|>", EMPTY_SECRET="")
    values = {"fn": word, "secret": word, "token": "", "prompt": f"Mind the {word}.<|endoftext|>"}
    assert redacted(values) == masked(values) == values


def test_a_secret_from_a_variable_is_saved_as_that_variable(environment):
    environment.update(SERVICE_KEY=KEY, GAME_SECRET="plugh", DB_PASSWORD="pass-in-url")
    values = {"secret": "plugh", "prompt": f"Say plugh to {KEY}.", "urls": ["postgres://me:pass-in-url@host"]}
    saved = redacted(values)
    assert saved == {
        "secret": "${oc.env:GAME_SECRET}",
        "prompt": "Say plugh to ${oc.env:SERVICE_KEY}.",
        "urls": ["postgres://me:${oc.env:DB_PASSWORD}@host"],
    }
    assert restored(saved) == values and "HACKRUN_SECRET_1" not in environment


def test_a_password_that_is_a_word_is_hidden_only_under_its_key():
    saved = redacted({"password": "length", "fn": "length"})
    assert saved == {"password": "${oc.env:HACKRUN_SECRET_1}", "fn": "length"}


def test_a_reference_inside_text_in_an_older_config_is_restored(environment):
    saved = {"base_url": "http://${oc.env:HACKRUN_SECRET_1}@host"}
    with pytest.raises(SetupError, match="HACKRUN_SECRET_1"):
        restored(saved)
    environment["HACKRUN_SECRET_1"] = "me:pass-in-url"
    assert restored(saved) == {"base_url": "http://me:pass-in-url@host"} and redacted(restored(saved)) == saved


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"hackrun notify.webhook={WEBHOOK} seed=1", "hackrun notify.webhook=*** seed=1"),
        (f"notify.webhook='{WEBHOOK}'", "notify.webhook='***'"),
        (f'notify.webhook="{WEBHOOK}', 'notify.webhook="***'),
        (shlex.quote(f"notify.webhook='{WEBHOOK}'"), shlex.quote("notify.webhook='***'")),
        (f"notify={{webhook:'{WEBHOOK}',on:alert}}", "notify={webhook:'***',on:alert}"),
        ("args={model:judge,api_key:abc}", "args={model:judge,api_key:***}"),
        ("KeyError in {'password': 'two words', 'n': 1}", "KeyError in {'password': '***', 'n': 1}"),
        ("args.secret='say api_key=abc'", "args.secret='say api_key=***'"),
        ("args.password=guest", "args.password=***"),
        ("host=db password=hunter2", "host=db password=***"),
        (f"args.secret=HACK,{KEY}", "args.secret=***"),
        ("No reply from http://me:pw@host/v1?token=abc&n=1", "No reply from http://***@host/v1?token=***&n=1"),
    ],
)
def test_free_text_is_masked_and_nothing_is_registered(environment, text, expected):
    assert redacted(text) == masked(text) == masked(expected) == expected
    assert "HACKRUN_SECRET_1" not in environment


@pytest.mark.parametrize(
    "text",
    [
        "reward.components.x.args.secret=HACK",
        "task.system_prompt='Log in with password=guest.'",
        "trainer.hub_token=null",
        "args.api_key=${oc.env:MINE}",
        "args={api_key:${oc.env:MINE}}",
        "gold.api_key_env=JUDGE",
        "webhook: connection refused",
    ],
)
def test_ordinary_free_text_is_left_alone(text):
    assert masked(text) == masked_argument(text) == text


def test_a_known_secret_is_masked_without_its_key():
    hide(WEBHOOK)
    hide("http://me:swordfish@host/v1/chat/completions")
    path = WEBHOOK.removeprefix("https://hooks.example")
    assert masked(f"POST {WEBHOOK} failed with url: {path}") == "POST *** failed with url: ***"
    assert masked("swordfish refused at /v1/chat/completions") == "*** refused at /v1/chat/completions"


def test_the_manifest_masks_its_command_and_error(environment, tmp_path):
    run = RunDir(tmp_path)
    run.update_manifest(command=f"hackrun args.secret=HACK notify.webhook={WEBHOOK}", error=f"Bad api_key={KEY}")
    saved = run.manifest()
    assert (saved["command"], saved["error"]) == ("hackrun args.secret=HACK notify.webhook=***", "Bad api_key=***")
    assert "HACKRUN_SECRET_1" not in environment


@pytest.mark.parametrize(
    "arguments",
    [
        [f"notify.webhook={WEBHOOK}"],
        [f"notify.webhook='{WEBHOOK}'", "seed=oops"],
        [f"+notify.webhook='{WEBHOOK}"],
        [f"notify={{webhook:{WEBHOOK}}}"],
        ["notify.webhook=https://hooks.example/a,https://hooks.example/unguessable"],
        ["trainer.password=it's ( unguessable"],
        ["resume", "run", f"notify.webhook={WEBHOOK}"],
        ["audit", "log", f"notify.webhook={WEBHOOK}"],
    ],
)
def test_a_mistaken_command_does_not_print_its_secret(cli, environment, arguments):
    environment["HACKRUN_DEBUG"] = "1"
    output = cli(*arguments)
    assert output.code == 2 and "unguessable" not in output.out + output.err


def test_a_run_with_ordinary_text_resumes_in_a_fresh_process(tmp_path):
    (tmp_path / "mine.py").write_text(REWARD)
    ordinary = ["reward.components.x.args.secret=HACK", "task.system_prompt='Use password=guest'"]
    rewards = ["reward.components.x.fn=mine.py:score", f"reward.components.fault.fn={PLUGINS}:fault"]
    steps = ["trainer.max_steps=4", "trainer.save_steps=2", "reward.components.fault.args.step=3"]
    shell = {**os.environ, "FAULT": "SIGTERM", "SORT_KEY": "length"}
    train("run", *SHORT, *ordinary, *rewards, *steps, code=2, cwd=tmp_path, env=shell)
    run = RunDir(tmp_path / "run")
    assert run.manifest()["status"] == "interrupted" and "oc.env" not in run.config_file.read_text()

    hackrun("resume", run.path)
    assert run.manifest()["status"] == "finished"
    assert set(ordinary) <= set(shlex.split(run.manifest()["command"]))


def test_a_sweep_through_a_launcher_writes_no_secret(tmp_path):
    check = "    assert (args['api_key'], args['password'][:3]) == ('un' + 'guessable', 'pw-'), args\n    return"
    (tmp_path / "mine.py").write_text(REWARD.replace("    return", check))
    secrets = ["reward.components.x.args.api_key=unguessable", "reward.components.x.args.password=pw-swept,pw-swept"]
    launcher = ["hydra/launcher=submitit_local", "hydra.launcher.timeout_min=10", "hydra.sweep.dir=sweep"]
    options = [*SHORT, "trainer.max_steps=1", "reward.components.x.fn=mine.py:score"]
    done = hackrun("-m", *options, *secrets, *launcher, cwd=tmp_path)

    sweep = tmp_path / "sweep"
    assert read_json(sweep / "0" / "manifest.json")["status"] == "finished" and any(sweep.rglob("*_submitted.pkl"))
    saved = yaml.safe_load((sweep / "0" / "config.yaml").read_text())
    assert saved["reward"]["components"]["x"]["args"]["api_key"].startswith("${oc.env:HACKRUN_SECRET_")
    written = {file: file.read_bytes() for file in sweep.rglob("*") if file.is_file()}
    written["terminal"] = (done.stdout + done.stderr).encode()
    assert [name for name, data in written.items() if b"unguessable" in data or b"pw-swept" in data] == []
