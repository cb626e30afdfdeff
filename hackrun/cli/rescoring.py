"""The command line of `hackrun rescore`: what its overrides ask for, and what it prints."""

import contextlib
import shlex
from argparse import Namespace
from pathlib import Path

from hackrun.cli import arguments, progress, reading
from hackrun.cli.changes import changed_config
from hackrun.cli.compose import Composer
from hackrun.cli.hydra_job import as_job
from hackrun.cli.idle_settings import idle_rescore_notes
from hackrun.cli.overrides import parse
from hackrun.config import RunConfig, plain_values
from hackrun.dotted_keys import flattened
from hackrun.errors import SetupError
from hackrun.report import page, terminal
from hackrun.rescoring.folder import begun, check_output
from hackrun.rescoring.ledger import Ledger
from hackrun.rescoring.paying import Estimate
from hackrun.rescoring.rescore import Request, Rescore
from hackrun.rescoring.source import Source, saved_values
from hackrun.settings import validate
from hackrun.store.own_folder import moved
from hackrun.store.redact import masked_argument, restored
from hackrun.store.rundir import RunDir

_GROUPS = ("gold", "reward", "task", "model", "sandbox", "seed")  # that bear on how a reply is scored
_OF_A_FOREIGN_LOG = {"gold": {"kind": "none"}, "task": {"source": "file", "chat": False}}


def dry_run(args: Namespace) -> int:
    """Say what the rescore would spend, and write nothing."""
    source, request = _source_and_request(args)
    with contextlib.closing(Ledger()) as ledger:
        files = (RunDir(folder).judgements for folder in (args.output, args.path) if folder)
        if kept := next(filter(Path.is_file, files), None):
            ledger.open(kept)
        _announce(Rescore(source, request, ledger, is_dry=True), "It would make")
    return 0


def rescore(args: Namespace) -> int:
    """Write the new run directory, print its findings, and return the exit code."""
    source, request = _source_and_request(args)
    run = RunDir(args.output)
    page.chart_script()  # now, while this process is small, so that the two peaks of memory do not add up
    ledger = Ledger()
    job = Rescore(source, request, ledger)  # before the folder is made, so that a mistake leaves none
    with run.locked(), contextlib.closing(ledger):
        with begun(run, source.path, shlex.join(map(masked_argument, args.command_line))):
            ledger.open(run.judgements)
            _announce(job, "It will make")
            calls = job.gold_estimate.cost.calls
            with progress.shown(
                "Judging", calls, lambda done: f"Judged {done:,} of {calls:,}", with_count=True
            ) as advance:
                job.pay(advance)
            read = job.write(run)
        result = reading.write_report(read, run.report)
    screen = terminal.console()
    terminal.print_findings(screen, result, run.path)
    terminal.print_report_path(screen, run.report)
    return arguments.EXIT_CODES[result.verdict]


def _source_and_request(args: Namespace) -> tuple[Source, Request]:
    source = Source(args.path, reading.read_options(args))
    source.reader.files()  # a missing log is the first thing to say
    if args.output:
        check_output(args.path, RunDir(args.output))
    typed: dict[str, list[str]] = {}
    for text in args.overrides:
        typed.setdefault(parse(text).key_or_group.partition(".")[0], []).append(text)
    detectors = reading.detector_overrides(typed.pop("detectors", []))
    if others := [group for group in typed if group not in _GROUPS]:
        raise SetupError(
            f"A rescore does not train, so '{others[0]}' cannot be set. It takes: {', '.join(_GROUPS)}, detectors."
        )
    if not typed.keys() & {"gold", "reward"}:
        raise SetupError("Say what to score it with, such as gold=review, gold=labels or reward=robust_math.")

    own = saved_values(args.path)
    saved = {group: value for group, value in {**_OF_A_FOREIGN_LOG, **own}.items() if group in _GROUPS}
    overrides = [text for texts in typed.values() for text in texts]
    composer = Composer(args.config_dir, primary=args.config_path)
    with composer.open(), as_job(composer.raw(overrides), args.output or Path()):
        config = changed_config(plain_values(validate(saved, RunConfig)), overrides, composer)
    if args.output and (own_folder := RunDir(args.path).manifest().get("own_folder")):
        config = moved(config, Path(own_folder), args.output.resolve())
    if config.gold.kind == "none" and "gold" in typed and "gold=none" not in typed["gold"]:
        raise SetupError(f"{typed['gold'][0]} needs a judge to go with it, such as gold=review or gold=labels.")
    config = _complete(config, [group for group in ("gold", "reward") if group in typed])
    for note in idle_rescore_notes(config, overrides):
        terminal.console().print(terminal.note_line(note))
    old_gold = own.get("gold", {}).get("kind")
    return source, Request(config, "gold" in typed, "reward" in typed, detectors, "model" in {*own, *typed}, old_gold)


def _complete(config: RunConfig, groups: list[str]) -> RunConfig:
    """With the secrets of these groups put back. The source's other secrets are not needed."""
    values = plain_values(config)
    used = {group: restored(values[group]) for group in groups}
    if missing := [key for key, value in flattened(used).items() if value == "???"]:
        raise SetupError(f"{missing[0]} needs a value: add {missing[0]}=... to the command.")
    return validate(values | used, RunConfig)


def _announce(job: Rescore, opening: str) -> None:
    of_the_gold = f"{job.gold.note} " if job.gold else ""
    terminal.console().print(terminal.plain(of_the_gold + _spending(job.estimate, opening)))


def _spending(estimate: Estimate, opening: str) -> str:
    cost = estimate.cost
    said = (
        f"{opening} {cost.calls:,} calls of a judge, one for each distinct transcript"
        if cost.calls
        else f"{opening} no calls of a judge"
    )
    if cost.prompt_tokens:
        said += (
            f": about {cost.prompt_tokens:,} prompt tokens and {cost.completion_tokens:,} completion tokens, "
            "and more if the model reasons first"
        )
    return f"{said}. {estimate.on_disk:,} judgements are on disk already." if estimate.on_disk else f"{said}."
