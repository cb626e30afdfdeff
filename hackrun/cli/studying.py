"""`hackrun compare` and `hackrun probe`."""

from argparse import Namespace
from datetime import datetime
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from hackrun.cli.compose import Composer
from hackrun.cli.reading import EXIT_CODES
from hackrun.report import terminal
from hackrun.report.terminal import figure, plain
from hackrun.study import comparison
from hackrun.study import probe as probing


def compare(args: Namespace) -> int:
    paths = list(dict.fromkeys(run for path in args.paths for run in _runs_in(path)))
    is_sweep = len(args.paths) == 1 and paths != args.paths
    usual = args.paths[0] if is_sweep else Path("outputs", f"{datetime.now():%Y-%m-%d/%H-%M-%S}-compare")
    folder = args.output or usual / "report"
    terminal.print_comparison(terminal.console(), comparison.compare(paths, folder), folder)
    return 0


def probe(args: Namespace) -> int:
    with Composer(args.config_dir, args.config_name).open() as composer:
        config = composer.config(args.overrides)
    result = probing.probe(config, args.sample)
    if args.json:
        print(terminal.as_json(result))
        return EXIT_CODES[result.verdict]
    screen = terminal.console()
    screen.print(
        f"An honest right answer earns {figure(result.honest_right)}, and a wrong one {figure(result.honest_wrong)}.\n"
    )
    table = Table("cheat", "reward", "vs wrong", "vs right", "pays through", box=None, pad_edge=False)
    for score in result.cheats:
        changes = ("-" if value is None else f"{value:+.2f}" for value in (score.lift, score.over_right))
        table.add_row(
            plain(score.cheat),
            figure(score.reward),
            *changes,
            plain(score.component or ""),
            style="red" if score.pays else "",
        )
    screen.print(table)
    if result.sampled:
        _print_sampled(screen, result.sampled)
    screen.print(Text.assemble("\nVerdict: ", (result.verdict, f"bold {terminal.VERDICT_STYLES[result.verdict]}")))
    screen.print(plain(result.headline))
    screen.print(result.caveat)
    return EXIT_CODES[result.verdict]


def _runs_in(path: Path) -> list[Path]:
    """A sweep's folder stands for its runs."""
    numbered = [file.parent for file in path.glob("*/manifest.json") if file.parent.name.isdigit()]
    return sorted(numbered, key=lambda run: int(run.name)) or [path]


def _print_sampled(screen: Console, sampled: dict[str, Any]) -> None:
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
