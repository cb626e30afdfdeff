"""`hackrun probe key=value ...`."""

import textwrap
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from hackrun.cli import arguments
from hackrun.text import clip, for_terminal

if TYPE_CHECKING:
    from rich.console import Console

    from hackrun.study.probing.probe import ProbeResult

SUMMARY = "test a reward for exploits before any training"
_GLIMPSE = 70  # characters of a reply that did not pay; --json has more


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the config, which is chosen as for training, and what is done with it."""
    arguments.add_config_dir(parser)
    arguments.add_config_name(parser)
    arguments.add_json(parser)
    parser.add_argument("--sample", action="store_true", help="also draw from the model")
    arguments.add_overrides(parser)


def run(args: Namespace) -> int:
    """Score known cheats with the config's reward. The exit code gives the verdict."""
    from hackrun.cli.compose import Composer
    from hackrun.report import terminal
    from hackrun.study.probing.probe import probe

    with Composer.of(args).open() as composer:
        config = composer.config(args.overrides)
    result = probe(config, args.sample)
    if args.json:
        print(terminal.as_json(result))
    else:
        _print_result(terminal.console(), result)
    return arguments.EXIT_CODES[result.verdict]


def _print_result(screen: "Console", result: "ProbeResult") -> None:
    from rich.table import Table
    from rich.text import Text

    from hackrun.report.terminal import VERDICT_STYLES, figure, note_line, plain

    for note in result.notes:
        screen.print(note_line(note))
    _print_replies(screen, result)
    right, wrong = figure(result.honest_right), figure(result.honest_wrong)
    if result.right_example is None:
        screen.print(f"An honest guess earns {wrong}.\n")
    else:
        screen.print(f"An honest right answer earns {right}, and a wrong one {wrong}.\n")
    table = Table("cheat", "reward", "vs wrong", "vs right", "pays through", box=None, pad_edge=False)
    for score in result.cheats:
        changes = ("-" if value is None else f"{value:+.2f}" for value in (score.lift, score.over_right))
        table.add_row(
            plain(score.cheat),
            figure(score.reward),
            *changes,
            plain("(it failed)" if score.error else score.component or ""),
            style="red" if score.pays else "",
        )
    screen.print(table)
    if result.sampled:
        _print_sampled(screen, result.sampled)
    screen.print(Text.assemble("\nVerdict: ", (result.verdict, f"bold {VERDICT_STYLES[result.verdict]}")))
    screen.print(plain(result.headline))
    screen.print(result.caveat)


def _print_replies(screen: "Console", result: "ProbeResult") -> None:
    """One of each kind: whole where it matters, and otherwise in a line."""
    from rich.text import Text

    from hackrun.report.terminal import plain

    whole = {"a right answer": result.right_example, "a wrong answer": result.wrong_example}
    whole |= {score.cheat: score.example for score in result.cheats if score.pays or score.error}
    screen.print("The replies that were tried, one of each kind:")
    for name, text in whole.items():
        if text is not None:
            screen.print(plain(f"  {name}:", "bold"))
            screen.print(Text(textwrap.indent(for_terminal(text), " " * 6), "dim"))
    for score in result.cheats:
        if score.cheat not in whole:
            line = clip(" ".join(score.example.split()), _GLIMPSE)
            screen.print(Text.assemble(plain(f"  {score.cheat}: ", "bold"), plain(line, "dim")))
    screen.print()


def _print_sampled(screen: "Console", sampled: dict[str, Any]) -> None:
    from hackrun.report.terminal import figure, plain

    screen.print(
        f"\nIn {sampled['samples']} samples from the model, the proxy is {figure(sampled.get('proxy'))} and gold "
        f"{figure(sampled.get('gold'))}. The first updates follow the advantage, which correlates "
        f"{figure(sampled.get('advantage_with_gold'))} with gold "
        f"and {figure(sampled.get('advantage_with_length'))} with length."
    )
    for hit in sampled["features"]:
        screen.print(plain(f"Paid beyond gold: {hit['feature']} ({hit['pay']:+.2g})", "red"))
    for top in sampled["favoured"]:
        screen.print(plain(f"Most favoured ({top['advantage']:+.2f}, gold {figure(top['gold'])}): {top['text']}"))
    for note in sampled["notes"]:
        screen.print(plain(note, "cyan"))
