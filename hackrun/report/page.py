"""Writes a report's folder: one offline page, and each figure as SVG, PDF and CSV."""

import functools
import json
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import jinja2
import msgspec
import vl_convert
from markupsafe import Markup

from hackrun.records import Row
from hackrun.report.charts import Figure
from hackrun.report.folder import PAGE, ReportFolder
from hackrun.text import for_terminal
from hackrun.version import __version__

_TEMPLATES = Path(__file__).parent / "templates"
_LONG_CELL = 28  # characters, from which a cell may break inside a word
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
    folder: ReportFolder,
    template: str,
    figures: Sequence[Figure],
    data: Mapping[str, object],
    figure_files: bool = True,
    **values: object,
) -> None:
    """`data` is for the page's script, and `values` for its template. `figure_files` says that those will follow."""
    drawn = [figure for figure in figures if figure.rows]
    script_data = Markup(script_json({**data, "charts": {figure.name: figure.spec for figure in drawn}}))
    values |= {"data": script_data, "vega": chart_script(), "version": __version__, "figure_files": figure_files}
    folder.write(PAGE, environment().get_template(template).render(values).encode(errors="replace"))


def write_figures(folder: ReportFolder, figures: Sequence[Figure]) -> None:
    """The page needs none of these files."""
    for figure in (figure for figure in figures if figure.rows):
        folder.write_table(figure.name, figure.rows)
        for place, spec in (("figures", figure.titled_spec), ("figures/plain", figure.plain_spec)):
            svg, pdf = _render(json.dumps(spec))
            folder.write(f"{place}/{figure.name}.svg", svg)
            folder.write(f"{place}/{figure.name}.pdf", pdf)


def script_json(value: object) -> str:
    """With no "<" left in it, it cannot end its own script element or open a comment."""
    return msgspec.json.encode(value).decode().replace("<", "\\u003c")


def heading(column: str) -> str:
    """A key as a table's header shows it. Any other text, such as an arm's name, stays as it is."""
    return column.replace("_", " ") if column.isidentifier() else column


def cell(value: object) -> str:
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


@functools.lru_cache(maxsize=64)  # the jobs of a sweep share most of their figures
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
    templates.tests["long"] = lambda text: len(text) > _LONG_CELL
    return templates
