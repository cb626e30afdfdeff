"""Jobs that differ only in how they detect or stop share one training run, and each replays its log."""

import functools
import shutil

from msgspec.structs import replace

from hackrun.config import NotifyConfig, ProbeConfig, RewardConfig, RunConfig
from hackrun.engine.engine import Engine
from hackrun.engine.stop_policy import NOTICE, RunPlan, stop_notice
from hackrun.monitor.monitor import Monitor, engine_for
from hackrun.reading.reader import RunReader
from hackrun.reading.replay import Replay
from hackrun.records import Batch, Checkpoint, End, Evaluation, Event, Finding, Note, Start, Stop, rollouts_in
from hackrun.report.run_report import write_report
from hackrun.settings import DetectorSettings, StopSettings
from hackrun.store.ids import fingerprint
from hackrun.store.rundir import RunDir, share_folder
from hackrun.store.writer import EventWriter
from hackrun.train import manifest
from hackrun.train.first_samples import OBSTACLE, OpeningNotes
from hackrun.train.run import send_verdict


def training_key(config: RunConfig) -> str:
    """Equal for configs that can share a training run."""
    entangled = (
        config.trainer.get("save_total_limit")  # which checkpoints survive depends on the alarms
        or config.trainer.get("report_to") not in (None, "none", [])  # trackers get each job's own alarms
        or config.stop.max_rollbacks  # it trains on in branches of its own
        or config.gold.judges_in_background  # where it stops depends on how far behind its judge is
        or config.persona.enabled  # it reads the job's own last model
        or (config.detectors.kl_budget is not None and not config.holdout.enabled)  # may be refused on its own
    )
    return fingerprint(config if entangled else training_alone(config))


def training_alone(config: RunConfig) -> RunConfig:
    """Without what only judges a training: detectors, roles, the stop policy, the webhook, controls, the objective."""
    reward = RewardConfig(
        components={name: replace(each, role=None) for name, each in config.reward.components.items()}
    )
    unmarked = replace(
        config, probe=ProbeConfig(), experiment=replace(config.experiment, control=False, controls=[], objective="gold")
    )
    return replace(unmarked, reward=reward, detectors=DetectorSettings(), stop=StopSettings(), notify=NotifyConfig())


def derive(source: RunDir, target: RunDir, config: RunConfig, command: str) -> bool:
    """Write the run that `config` would have had alone. False if the source did not go far enough for it."""
    draft = RunDir(target.path.with_name(f".{target.path.name}.draft"))
    shutil.rmtree(draft.path, ignore_errors=True)
    about = source.manifest()
    engine = replayed(source, config, into=draft)
    if engine.stop_step is None:
        model, whole = source.final_model, engine.view.step >= about.get("max_steps", 0)
    else:
        model, whole = source.checkpoint(engine.stop_step), engine.stop_step in engine.checkpoints
    if not (whole and model.exists()):
        shutil.rmtree(draft.path)
        return False
    for step in engine.checkpoints:
        share_folder(source.checkpoint(step), draft.checkpoint(step))
    share_folder(model, draft.final_model)
    draft.write_config(config)
    status = "stopped" if engine.stopped_at else "finished"
    own = {"command": command, "file_hashes": manifest.file_hashes(config), "own_folder": str(target.path.resolve())}
    draft.update_manifest(**{**about, **own, "status": status})
    _put_in_place(draft, target)
    send_verdict(config, target, write_report(Replay(target.path, engine), target.report))
    return True


def replayed(source: RunDir, config: RunConfig, into: RunDir | None = None) -> Engine:
    """The engine that `config` would have had on the source's training. `into` gets its log."""
    last_step = source.manifest().get("max_steps", 0)
    engine = engine_for(config.engine_settings, config.stop)
    monitor = Monitor(engine, functools.partial(EventWriter, into.events) if into else None, needs_log=True)
    notice = stop_notice(config.detectors, config.stop, RunPlan.of(config, last_step))
    monitor.listeners.append(OpeningNotes(monitor, [notice] if notice else []))
    monitor.start(every=config.holdout.every if config.holdout.enabled else 0)
    interval = config.trainer.get("save_steps")
    for event in RunReader(source.path).events():
        if engine.stop_step is not None and event.step > engine.stop_step:
            break
        if not _comes_from_training(event):
            continue
        if isinstance(event, Checkpoint):
            scheduled = interval and (interval < 1 or event.step % interval == 0 or event.step == last_step)
            if not (scheduled or event.step == engine.stop_step) or not source.checkpoint(event.step).exists():
                continue
        elif isinstance(event, Batch | Evaluation):
            for rollout in rollouts_in(event):
                rollout.features = None
        monitor.record(event)
    monitor.finish()
    return engine


def _put_in_place(draft: RunDir, target: RunDir) -> None:
    if not target.path.is_dir():
        draft.path.rename(target.path)
        return
    # Hydra has made the folder, and it may be the working directory. What marks it as a run goes in last.
    marks = (draft.events, draft.manifest_file, draft.config_file)
    for path in sorted(draft.path.iterdir(), key=lambda path: path in marks):
        shutil.rmtree(target.path / path.name, ignore_errors=True)  # left by a move that was cut short
        path.replace(target.path / path.name)
    draft.path.rmdir()


def _comes_from_training(event: Event) -> bool:
    """As against the source's own monitor, with its detectors, roles and stop policy."""
    if isinstance(event, Note):
        return event.failed_check in (None, "holdout", "recording") and not event.text.startswith((OBSTACLE, NOTICE))
    return not isinstance(event, Start | Finding | Stop | End)
