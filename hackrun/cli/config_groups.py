"""The config groups and their options. It imports nothing heavy, so that --help is quick."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"  # a wheel, or a checkout


def options(*folders: Path | None) -> dict[str, list[str]]:
    """The option names of each group, with those in the user's own folders."""
    found: dict[str, list[str]] = {}
    for root in filter(None, (CONF, *folders)):
        for file in config_files(root):
            if file.parent.parent == root and file.stem not in found.setdefault(file.parent.name, []):
                found[file.parent.name].append(file.stem)
    return found


def top_level_configs(*folders: Path | None) -> list[str]:
    """The names that --config-name takes."""
    roots = [root for root in (CONF, *folders) if root]
    return list(dict.fromkeys(file.stem for root in roots for file in config_files(root) if file.parent == root))


def config_files(folder: Path) -> list[Path]:
    """The YAML files in a config folder, its groups and their subgroups."""
    patterns = [f"{place}*.{ending}" for place in ("", "*/", "*/*/") for ending in ("yaml", "yml")]
    return sorted(file for pattern in patterns for file in folder.glob(pattern))
