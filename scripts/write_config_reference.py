"""Writes docs/config.md from the schema: `python scripts/write_config_reference.py`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import get_args, get_origin

import msgspec

from hackrun.cli.config_groups import options
from hackrun.config import RunConfig
from hackrun.settings import Section, section_in

PAGE = Path(__file__).parents[1] / "docs" / "config.md"
INTRODUCTION = """# Config reference

Choose an option with `group=name` and set a key with `group.key=value`; no key needs a `+`. The defaults below are
the schema's, and an option's file in `conf/` may set others. `hackrun --cfg job [overrides]` prints the result.

This page is written by `scripts/write_config_reference.py`.
"""
HEADER = "| Key | Default | Meaning |\n|---|---|---|"


def row(field: msgspec.structs.FieldInfo, prefix: str) -> str:
    default = field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
    shown = "required" if default is msgspec.NODEFAULT else f"`{json.dumps(default)}`"
    return f"| `{prefix}{field.name}` | {shown} | {get_args(field.type)[-1].description} |"


def rows(section: type[Section], prefix: str) -> Iterator[str]:
    for field in msgspec.structs.fields(section):
        yield row(field, prefix)
        if inner := section_in(field.type):
            is_by_name = get_origin(get_args(field.type)[0]) is dict
            yield from rows(inner, f"{prefix}{field.name}.NAME." if is_by_name else f"{prefix}{field.name}.")


def reference() -> str:
    fields = msgspec.structs.fields(RunConfig)
    parts = [INTRODUCTION, "\n".join([HEADER, *(row(field, "") for field in fields if not section_in(field.type)), ""])]
    for field in fields:
        if section := section_in(field.type):
            names = ", ".join(f"`{name}`" for name in options().get(field.name, []))
            choices = [f"Options: {names}.\n"] if names else []
            parts.append("\n".join([f"## {field.name}\n", *choices, HEADER, *rows(section, f"{field.name}."), ""]))
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(reference())
