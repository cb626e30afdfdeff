"""The verdicts of a sweep's jobs whose training failed, on the steps that it did take."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from hackrun.config import RunConfig
from hackrun.engine.verdict import conclude
from hackrun.errors import HackrunError
from hackrun.reading.reader import RunReader
from hackrun.report.run_report import write_report
from hackrun.results import Result
from hackrun.store.rundir import RunDir
from hackrun.study.sharing import replayed
from hackrun.study.sweep import DIED, Group
from hackrun.train.run import send_verdict


def judge_failed(
    errors: Mapping[Path, str], configs: Mapping[Path, RunConfig], files: Sequence[Path]
) -> dict[Path, Result]:
    """Each job's webhook is told, unless it has been. A job that left no log to judge is left out."""
    groups = [msgspec.json.decode(file.read_bytes(), type=Group) for file in files]
    shared = {member.folder: Path(group.shared) for group in groups for member in group.members}
    results = {}
    for path, error in errors.items():
        run = RunDir(path)
        source = run if run.holds_a_run else RunDir(shared.get(str(path.resolve()), path))
        try:
            if result := _judge(run, source, configs[path], died=error == DIED):
                results[path] = result
        except (HackrunError, OSError):  # what failed the job, such as a full disk, must not end the comparison
            continue
    return results


def _judge(run: RunDir, source: RunDir, config: RunConfig, died: bool) -> Result | None:
    if not source.events.exists():
        return None
    if died and source.manifest().get("status") == "running" and not source.is_being_written():
        source.update_manifest(status="failed", error=DIED)  # its own process could not say so
    if (failure := source.failure()) is None:
        return None
    if source is not run:
        result = conclude(replayed(source, config), failure=failure)
    elif died:
        result = write_report(RunReader(run.path).replay(), run.report)
    else:  # it has written its report and sent its verdict
        return RunReader(run.path).replay().result()
    send_verdict(config, run, result, failure)
    return result
