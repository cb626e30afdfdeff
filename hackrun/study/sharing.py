"""Jobs that differ only in how they detect or stop share one training run, and each replays its log."""

import hashlib
import os
import shutil
from pathlib import Path

import msgspec

from hackrun.config import RunConfig
from hackrun.engine.engine import Engine
from hackrun.reading.reader import engine_for
from hackrun.reading.replay import Replay
from hackrun.records import Batch, Checkpoint, Evaluation, Event, Finding, Note, Start, Stop
from hackrun.report.run_report import write_report
from hackrun.store import files
from hackrun.store.log import EventWriter, ReadReport, read_events
from hackrun.store.rundir import RunDir
from hackrun.train import manifest


def fingerprint(values: object) -> str:
    return hashlib.sha256(msgspec.json.encode(values, order="sorted")).hexdigest()[:12]


def training_key(config: RunConfig) -> str:
    """Equal for configs that can share a training run."""
    values = msgspec.to_builtins(config)
    entangled = (
        config.trainer.get("save_total_limit")  # which checkpoints survive depends on the alarms
        or config.trainer.get("report_to") not in (None, "none", [])  # trackers get each job's own alarms
        or config.persona.enabled  # it reads the job's own last model
        or (config.detectors.kl_budget is not None and not config.holdout.enabled)  # may be refused on its own
    )
    return fingerprint(values if entangled else {**values, "detectors": None, "stop": None})


def derive(source: RunDir, target: RunDir, config: RunConfig, command: str) -> bool:
    """Write the run that `config` would have had alone. False if the source did not go far enough for it."""
    draft = RunDir(target.path.with_name(f".{target.path.name}.draft"))
    shutil.rmtree(draft.path, ignore_errors=True)
    about = source.manifest()
    engine = _replay_into(source, draft, config, about.get("max_steps", 0))
    if engine.stop_step is None:
        model, whole = source.final_model, engine.view.step >= about.get("max_steps", 0)
    else:
        model, whole = source.checkpoint(engine.stop_step), engine.stop_step in engine.checkpoints
    if not (whole and model.exists()):
        shutil.rmtree(draft.path)
        return False
    for step in engine.checkpoints:
        shutil.copytree(source.checkpoint(step), draft.checkpoint(step), copy_function=_link)
    shutil.copytree(model, draft.final_model, copy_function=_link)
    draft.write_config(config)
    status = "stopped" if engine.stopped_at else "finished"
    draft.update_manifest(
        **{**about, "command": command, "status": status, "file_hashes": manifest.file_hashes(config)}
    )
    draft.path.rename(target.path)
    write_report(Replay(target.path, engine), target.report)
    return True


def _replay_into(source: RunDir, target: RunDir, config: RunConfig, last_step: int) -> Engine:
    engine = engine_for(config.detectors, config.stop)
    engine.sink = EventWriter(target.events).write
    interval = config.trainer.get("save_steps")
    # Not RunReader, which adds ids: the copy must equal the log of a run that trained alone.
    for event in read_events(files.raw_lines(source.events), ReadReport()):
        if engine.stop_step is not None and event.step > engine.stop_step:
            break
        if isinstance(event, Start):
            event = Start.now(msgspec.to_builtins(config.detectors), event.every)
        elif isinstance(event, Checkpoint):
            scheduled = interval and (interval < 1 or event.step % interval == 0 or event.step == last_step)
            if not (scheduled or event.step == engine.stop_step) or not source.checkpoint(event.step).exists():
                continue
        elif _is_a_judgement(event):
            continue
        for rollout in (
            event.rollouts if isinstance(event, Batch) else event.samples if isinstance(event, Evaluation) else ()
        ):
            rollout.features = None
        engine.feed(event)
    return engine


def _is_a_judgement(event: Event) -> bool:
    """Events that came from the source's own detectors and stop policy, not from training."""
    return isinstance(event, Stop | Finding) or (
        isinstance(event, Note) and event.failed_check not in (None, "holdout")
    )


def _link(source: str | Path, target: str | Path) -> None:
    """Shared checkpoints take their space once."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
