"""The directory that a rescore writes. The same source may be scored into it again, and reuses its judgements."""

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path

from hackrun.errors import SetupError, describe
from hackrun.store.rundir import RunDir, replacing
from hackrun.train import manifest
from hackrun.version import __version__


def check_output(source: Path, run: RunDir) -> None:
    """Raises a SetupError if writing there would change the source or replace another run."""
    place = run.path.resolve()
    if place.is_relative_to(source.resolve()):
        raise SetupError(f"{run.path} is in the source, which a rescore leaves alone. Choose another -o.")
    if run.path.exists() and not run.path.is_dir():
        raise SetupError(f"{run.path} is a file. -o names a directory.")
    taken = [each.name for each in (run.events, run.manifest_file, run.config_file, run.report) if each.exists()]
    if taken and run.rescored_from != source.resolve():
        held = f"a rescore of {run.rescored_from}" if run.rescored_from else ", ".join(taken)
        raise SetupError(f"{run.path} already holds {held}. Choose another -o.")


@contextlib.contextmanager
def begun(run: RunDir, source: Path, command: str) -> Iterator[None]:
    """Keeps the manifest's status while a rescore runs. An earlier one's files stand until the new ones are whole."""
    about = {
        "rescored_from": str(source.resolve()),
        "command": command,
        "started": manifest.now(),
        "versions": {"hackrun": __version__},
    }
    is_new = run.manifest().get("status") != "finished"
    if is_new:
        run.update_manifest(status="running", **about)
        if (earlier := RunDir(source).judgements).is_file() and not run.judgements.exists():
            with replacing(run.judgements) as draft:
                shutil.copyfile(earlier, draft)
        run.events.touch()  # so that it reads as a run that did not finish
    try:
        yield
    except BaseException as error:
        if is_new:
            is_interrupted = isinstance(error, KeyboardInterrupt)
            run.update_manifest(status="interrupted", error=None if is_interrupted else describe(error))
        raise
    run.update_manifest(status="finished", ended=manifest.now(), error=None, **about)
