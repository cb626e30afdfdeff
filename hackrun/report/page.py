"""Writes a report's folder: one offline page, and each figure as SVG, PDF and CSV."""

import functools
import json
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2
import msgspec
import vl_convert
from markupsafe import Markup

from hackrun.records import Row
from hackrun.report.charts import Figure
from hackrun.store.export import write_rows
from hackrun.store.rundir import write_whole
from hackrun.text import for_terminal
from hackrun.version import __version__

_TEMPLATES = Path(__file__).parent / "templates"
_BUNDLE = (
    "import sys, vl_convert\n"
    "sys.stdout.buffer.write(vl_convert.javascript_bundle('window.vegaEmbed = vegaEmbed;').encode())"
)


@dataclass
class Section:
    """A part of a page that is only prose, figures and tables."""

    title: str
    text: str = ""
    figures: list[Figure] = field(default_factory=list)
    tables: dict[str, list[Row]] = field(default_factory=dict)  # by caption
    footnote: str = ""
    tables_first: bool = False


def write_page(
    folder: Path,
    template: str,
    figures: Sequence[Figure],
    data: dict[str, Any],
    figure_files: bool = True,
    **values: Any,
) -> None:
    """`data` is for the page's script, and `values` for its template. The page needs none of the `figure_files`."""
    drawn = [figure for figure in figures if figure.rows]
    for figure in drawn if figure_files else ():
        write_table(folder, figure.name, figure.rows)
        svg, pdf = _render(json.dumps(figure.spec_for_files))
        write_whole(folder / "figures" / f"{figure.name}.svg", svg)
        write_whole(folder / "figures" / f"{figure.name}.pdf", pdf)
    encoded = msgspec.json.encode({**data, "charts": {figure.name: figure.spec for figure in drawn}}).decode()
    # With no "<" left in it, the data cannot end its own script element or open a comment.
    script_data = Markup(encoded.replace("<", "\\u003c"))
    values |= {"data": script_data, "vega": chart_script(), "version": __version__, "figure_files": figure_files}
    page = environment().get_template(template).render(values)
    write_whole(folder / "index.html", page.encode(errors="replace"))


def write_table(folder: Path, name: str, rows: list[Row], columns: Sequence[str] = ()) -> None:
    write_rows(folder / "tables" / f"{name}.csv", lambda: rows, columns)


def heading(column: str) -> str:
    """A key as a table's header shows it. Any other text, such as an arm's name, stays as it is."""
    return column.replace("_", " ") if column.isidentifier() else column


def cell(value: Any) -> str:
    """A value as a table shows it."""
    if value is None or value != value:
        return "\u2013"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    if isinstance(value, dict):
        return ", ".join(f"{key} {cell(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        is_interval = len(value) == 2 and all(isinstance(bound, float | None) for bound in value)
        return (" to " if is_interval else ", ").join(map(cell, value))
    return str(value)


@functools.lru_cache(maxsize=32)  # the jobs of a sweep share most of their figures
def _render(spec: str) -> tuple[bytes, bytes]:
    svg = vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
    return svg.encode(), vl_convert.svg_to_pdf(svg)


@functools.cache
def chart_script() -> Markup:
    """Vega, bundled in a process of its own, since the bundler takes 90 MB and never gives it back."""
    script = subprocess.run([sys.executable, "-P", "-c", _BUNDLE], capture_output=True, check=True).stdout.decode()
    return Markup(script.replace("</script", "<\\/script").replace("<!--", "<\\x21--"))


@functools.cache
def environment() -> jinja2.Environment:
    """The templates of the pages and tables."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: for_terminal(value) if type(value) is str else value,
    )
    templates.filters |= {"cell": cell, "heading": heading}
    return templates
