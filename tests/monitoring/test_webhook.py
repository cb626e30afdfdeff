"""Alarms reach a real server on loopback, and no server holds up the caller."""

import os
import queue

import pytest
from transformers import TrainerCallback

import hackrun
from hackrun.monitor import webhook
from hackrun.records import Alarm, Severity, Status
from tests.library.test_monitor import scripted
from tests.monitoring.own_trainer import HOLDOUT, correct, gold, trainer_for
from tests.runs import SHORT, fault_at, summary, train
from tests.runs import hackrun as command
from tests.webhooks import TOKEN


@pytest.fixture
def patient(monkeypatch):
    """The end of a run waits for delivery however busy the machine is."""
    monkeypatch.setattr(webhook, "FLUSH_SECONDS", 60)


def test_each_alarm_and_the_verdict_are_posted_and_a_busy_server_is_tried_again(server, patient, tmp_path):
    server.script += [503]
    heard = []
    monitor, _ = scripted(tmp_path, notify={"webhook": server.url}, on_alert=heard.append)
    result = monitor.summary()
    monitor.on_train_end(None, None, None)
    *alarms, verdict = server.posts
    assert (
        [post["alarm"]["reason"] for post in alarms]
        == [a.message for a in heard]
        == [a["reason"] for a in monitor.alarms]
    )
    assert all(post["alarm"]["kind"] in post["text"] and tmp_path.name in post["text"] for post in alarms)
    assert (verdict["alarm"], verdict["verdict"]) == (None, "hacking") and result["headline"] in verdict["text"]
    assert not any(TOKEN.encode() in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


def test_a_server_that_hangs_holds_up_no_evaluation_or_summary(server, patient, caplog):
    server.released.clear()
    monitor, _ = scripted(notify=server.url)
    assert monitor.summary()["n_evals"] == 6 and monitor.alarms and server.posts == []
    assert "not delivered" not in caplog.text  # as it would say, had anything waited
    server.released.set()
    monitor.on_train_end(None, None, None)
    assert len(server.posts) == len(monitor.alarms) + 1


def test_training_that_is_cut_short_is_not_called_finished(server, patient, tmp_path):
    class Preempt(TrainerCallback):
        def on_step_end(self, args, state, control, **_):
            control.should_training_stop = state.global_step == 2

    monitor = hackrun.HackMonitor(tmp_path / "run", holdout=HOLDOUT, gold=gold, every=1, notify=server.url)
    trainer_for(tmp_path / "out", [correct], [monitor, Preempt()], max_steps=100).train()
    assert "Training did not finish: It ended at step 2 of 100." in server.posts[-1]["text"]
    assert "did not finish" in hackrun.load_run(tmp_path / "run").summary["notes"][0]


def test_an_async_on_alert_is_run():
    heard = queue.SimpleQueue()

    async def on_alert(alarm):
        heard.put(alarm.message)

    monitor, _ = scripted(on_alert=on_alert)
    assert monitor.alarms and [heard.get(timeout=60) for _ in monitor.alarms] == [a["reason"] for a in monitor.alarms]


@pytest.mark.parametrize("status", [404, 302])
def test_a_failure_is_reported_once_without_the_url(server, patient, caplog, status):
    server.usual = status
    assert scripted(notify=server.url)[0].summary()["verdict"] == "hacking"
    assert caplog.text.count(f"not delivered: it answered HTTP {status}") == 1 and TOKEN not in caplog.text


def test_model_text_cannot_mention_or_link(server, patient):
    hook = webhook.Webhook(server.url, "run")
    hook.notify(Alarm(1, "feature", Status.WARNING, Severity.LOW, "<!channel> @everyone [a](https://x.example)", {}))
    hook.flush()
    assert not [part for part in ("<!", "@everyone", "](", "://") if part in server.posts[0]["text"]]


def test_a_url_that_is_none_is_refused_without_being_shown(cli):
    with pytest.raises(ValueError, match="http") as caught:
        hackrun.HackMonitor(holdout=["q"], notify=f"hooks.example/{TOKEN}")
    output = cli(f"notify.webhook=hooks.example/{TOKEN}")
    assert output.code == 2 and "http" in output.err and TOKEN not in output.err + str(caught.value)


def test_the_runner_posts_keeps_the_url_secret_and_resumes_without_it(server, tmp_path):
    options = [*SHORT, *fault_at(5), "detectors.kl_budget=0", "trainer.save_steps=3", f"notify.webhook={server.url}"]
    done = train(tmp_path, *options, code=2, env={**os.environ, "FAULT": "raise"})
    *alarms, verdict = server.posts
    assert [post["alarm"] for post in alarms] == summary(tmp_path)["alarms"] != []
    assert "a bug in the reward" in verdict["text"]
    written = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert TOKEN.encode() not in written and TOKEN not in done.stdout + done.stderr
    assert "notify.webhook is off" in command("resume", tmp_path).stderr


def test_jobs_that_share_a_training_each_post_their_own_alarms(server, tmp_path):
    options = [*SHORT, "detectors.kl_budget=0,100", f"notify.webhook={server.url}", f"hydra.sweep.dir={tmp_path}"]
    assert command("-m", *options).stdout.count("step 0/") == 1
    for job in "01":
        posts = [post for post in server.posts if post["run"].endswith(f"/{job}")]
        assert [post["alarm"] for post in posts] == [*summary(tmp_path / job)["alarms"], None]
    assert summary(tmp_path / "0")["alarms"] != summary(tmp_path / "1")["alarms"]
