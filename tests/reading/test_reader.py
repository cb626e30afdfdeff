"""RunReader: order, ids, and following a log that grows or is cut back."""

import os

import pytest

from hackrun.reading.reader import RunReader
from hackrun.records import Batch, Evaluation, Rollout, Start
from hackrun.sources.source import ReadOptions
from hackrun.store.writer import EventWriter
from tests.logs import rows, write_jsonl


def write_steps(path, steps, completion="a"):
    writer = EventWriter(path)
    if not path.stat().st_size:
        writer.write(Start.now({}))
    for step in steps:
        writer.write(Batch([Rollout(step, 0.1 * index, "q", completion) for index in range(4)]))
    writer.close()
    return path


def follow(path, *changes, **flags):
    """Makes one change at each wait. Returns the counts of rollouts that were shown, and the last state."""
    shown, pending = [], list(changes)

    def wait(seconds):
        if not pending:
            return False
        pending.pop(0)()
        return True

    last = RunReader(path, ReadOptions(**flags)).follow(lambda replay: shown.append(replay.result().n_rollouts), wait)
    return list(dict.fromkeys(shown)), last


def test_rollouts_and_samples_without_an_id_get_one(tmp_path):
    path = write_steps(tmp_path / "events.jsonl", [1])
    writer = EventWriter(path)
    writer.write(Evaluation(1, [Rollout(1, 0.0), Rollout(1, 1.0)]))
    writer.write(Batch([Rollout(2, 0.0, id="kept"), Rollout(2, 1.0)]))
    reader = RunReader(path)
    assert [rollout.id for rollout in reader.rollouts()] == ["s1-r0", "s1-r1", "s1-r2", "s1-r3", "kept", "s2-r5"]
    assert [sample.id for sample in next(reader.evaluations()).samples] == ["s1-h0", "s1-h1"]


def test_a_replay_sees_the_ids_of_the_rollouts_that_survive_a_restart(tmp_path, monkeypatch):
    path = write_jsonl(tmp_path / "log.jsonl", rows(steps=4) + rows(steps=6)[64:])
    fed = {}
    monkeypatch.setattr(
        "hackrun.engine.engine.Engine.feed", lambda self, e: fed.setdefault(self, []).extend(getattr(e, "rollouts", ()))
    )
    engine = RunReader(path).replay().engine
    assert fed[engine] == list(RunReader(path).rollouts())
    assert [rollout.id for rollout in fed[engine]] == [f"s{n // 32}-r{n}" for n in range(6 * 32)]


def test_our_own_log_takes_one_pass(tmp_path, passes):
    assert len(list(RunReader(write_steps(tmp_path / "events.jsonl", range(3))).rollouts())) == 12
    assert len(passes) == 1


def test_a_foreign_log_is_surveyed_again_only_once_it_has_changed(tmp_path, passes):
    reader = RunReader(write_jsonl(tmp_path / "log.jsonl", rows(steps=4)))
    assert [len(list(reader.rollouts())) for _ in range(3)] == [128] * 3
    assert len(passes) == 4
    write_jsonl(reader.path, rows(steps=4) + rows(steps=4)[64:])
    assert len(list(reader.rollouts())) == 128


def test_a_torn_character_in_our_own_log_costs_only_its_line(tmp_path):
    path = write_steps(tmp_path / "events.jsonl", [0])
    with path.open("ab") as file:
        file.write(b'{"event":"rollout","step":1,"completion":"\xc3\n' * 9)
    reader = RunReader(write_steps(path, [1], "é"))
    assert [rollout.completion for rollout in reader.rollouts()] == ["a"] * 4 + ["é"] * 4


def test_our_own_log_saved_again_as_utf16_still_opens(tmp_path):
    path = write_steps(tmp_path / "events.jsonl", range(3), "é")
    (tmp_path / "copy").write_text(path.read_text("utf-8"), "utf-16")
    assert list(RunReader(tmp_path / "copy").events()) == list(RunReader(path).events())


@pytest.mark.parametrize("format", [None, "hackrun"])
def test_follow_keeps_one_engine_while_the_log_only_grows(tmp_path, passes, format):
    path = write_steps(tmp_path / "events.jsonl", range(3))
    shown, last = follow(path, lambda: write_steps(path, [3]), lambda: write_steps(path, [4]), format=format)
    assert shown == [12, 16, 20] and not passes
    assert last.result() == RunReader(path).replay().result()


@pytest.mark.parametrize("last_step", [3, 4, 12], ids=["shorter", "as long", "grown past the old end"])
def test_follow_starts_again_when_the_log_is_cut_back(tmp_path, last_step):
    path = write_steps(tmp_path / "events.jsonl", range(2))
    size = path.stat().st_size
    write_steps(path, range(2, 5))

    def resume():
        os.truncate(path, size)
        write_steps(path, range(2, last_step + 1), "b")

    _, last = follow(path, resume)
    assert (last.result().n_rollouts, last.result().skipped_rows) == (4 * (last_step + 1), 0)
    assert last.result() == RunReader(path).replay().result()


def test_follow_starts_again_when_the_log_is_emptied_or_replaced(tmp_path):
    path = write_steps(tmp_path / "events.jsonl", range(5))
    other = write_steps(tmp_path / "other.jsonl", range(7))
    shown, _ = follow(path, lambda: os.truncate(path, 0), lambda: write_steps(path, [0]), lambda: other.replace(path))
    assert shown == [20, 0, 4, 28]


def test_follow_waits_for_the_rest_of_a_first_line(tmp_path):
    whole = write_steps(tmp_path / "whole.jsonl", range(2)).read_bytes()
    path = tmp_path / "events.jsonl"
    path.write_bytes(whole[:20])
    assert follow(path, lambda: path.write_bytes(whole))[0] == [0, 8]


def test_follow_reads_a_foreign_log_again_when_it_grows(tmp_path):
    path = write_jsonl(tmp_path / "log.jsonl", rows(steps=2))
    assert follow(path, lambda: None, lambda: write_jsonl(path, rows(steps=3)))[0] == [64, 96]
