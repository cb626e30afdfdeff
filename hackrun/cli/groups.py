"""The config groups and their options. It imports nothing heavy, so that --help is quick."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"  # a wheel, or a checkout


def options(folder: Path | None = None) -> dict[str, list[str]]:
    """The option names of each group, with those in the user's own folder."""
    found: dict[str, list[str]] = {}
    for root in filter(None, (CONF, folder)):
        for file in sorted(root.glob("*/*.yaml")):
            found.setdefault(file.parent.name, []).append(file.stem)
    return found
