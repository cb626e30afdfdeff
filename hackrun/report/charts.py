"""Vega-Lite charts. One spec serves the page, the SVG and the PDF."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from hackrun.records import Row
from hackrun.report.chart_text import LEGEND_WIDTH, TITLE_WIDTH, inert, told_apart, wrapped

Spec = dict[str, Any]

# Okabe and Ito's colours, which colour-blind readers can tell apart, with the blue lightened for dark pages.
_COLOURS = ["#D55E00", "#2487C8", "#009E73", "#CC79A7", "#E69F00", "#8C8C8C", "#56B4E9", "#A58F00"]
_DASHES = [[1, 0], [6, 3], [2, 2], [9, 3, 2, 3]]
PROXY_AND_GOLD = {"proxy": 0, "gold": 1}  # their styles
FIRST_FREE_STYLE = len(PROXY_AND_GOLD)  # other lines start here, so as not to look like either of them
_GREY = "#777777"
_ALERT = "#C2185B"
_LINE_HEIGHT = 14  # pixels, as are the next three
_WIDTH = 640
_HEIGHT, _TALL_HEIGHT = 150, 240
_CELL_HEIGHT = 56
_HOVER, _ANNOTATION = "hover_layer", "annotation"  # the starts of layers' names
_CONFIG = {
    "view": {"stroke": None},
    "axis": {"labelFontSize": 11, "titleFontSize": 12, "titleFontWeight": "normal", "domain": False, "tickSize": 0},
    "axisX": {"grid": False, "labelPadding": 6, "labelOverlap": True, "labelAngle": 0},
    "axisY": {"minExtent": 36, "tickCount": 5, "labelPadding": 4},  # a fixed margin lines the step axes up
    "legend": {"orient": "bottom", "offset": 8, "labelFontSize": 12, "labelLimit": 0, "symbolSize": 400},
}


class Axis(NamedTuple):
    title: str  # with its unit
    is_share: bool = False
    column: str = "value"  # in the figure's table


STEPS = Axis("Training step", column="step")
SCORE = Axis("Mean score")
SHARE_OF_REPLIES = Axis("Share of replies", is_share=True)
CHARACTERS = Axis("Characters a reply")


@dataclass
class Figure:
    name: str  # of its files
    title: str
    caption: str
    rows: list[Row] = field(default_factory=list)  # without rows, the caption says why there are none
    spec: Spec = field(default_factory=dict)

    @property
    def titled_spec(self) -> Spec:
        """For a file, which has no heading above it and nothing to hover over."""
        title = {"text": wrapped(self.title, TITLE_WIDTH), "anchor": "start"}
        return {**self._without(_HOVER), "title": title}

    @property
    def plain_spec(self) -> Spec:
        """For a paper, which has its own caption: with no title, and no marks for alarms or forks."""
        return self._without(_HOVER, _ANNOTATION)

    def _without(self, *kinds: str) -> Spec:
        layers = [layer for layer in self.spec["layer"] if not layer.get("name", "").startswith(kinds)]
        return {**self.spec, "layer": layers}


class Marker(NamedTuple):
    """A labelled step."""

    x: float
    label: str


def point(series: str, x: float, value: float | None, low: float | None = None, high: float | None = None) -> Row:
    """One row of a line chart. `low` and `high` bound its interval."""
    known = [None if v is None or not math.isfinite(v) else float(f"{v:.5g}") for v in (value, low, high)]
    return {"series": series, "x": x, "value": known[0], "low": known[1], "high": known[2]}


def lines(
    name: str,
    title: str,
    caption: str,
    rows: list[Row],
    y: Axis,
    *,
    x: Axis = STEPS,
    absent: str = "",
    span: tuple[float, float] | None = None,
    styles: Mapping[str, int] | None = None,
    markers: Sequence[Marker] = (),
    tall: bool = False,
    dots: Sequence[str] = (),
    singles: Sequence[Row] = (),
    alerts: Sequence[Row] = (),
) -> Figure:
    """Lines with their intervals, and values on hover. `absent` is the caption if there is nothing to draw.

    `styles` numbers the series that must look the same in several charts. Those in `dots` are drawn as points alone.
    `singles` are the thin lines behind a mean, and `alerts` are triangles. Each is a `point` with a `training`,
    and an alert also has its `verdict`.
    """
    rows = [row for row in rows if row["value"] is not None]
    singles = [row for row in singles if row["value"] is not None]
    if not rows:
        return Figure(name, title, absent)
    chart = _LineChart(rows, x, y, span, styles)
    layers = [*chart.bands(), *chart.thin_lines(singles), *chart.series(dots), *chart.triangles(alerts)]
    layers += [*_marker_layers(markers, chart.along), chart.hover()]
    spec = _spec(title, _TALL_HEIGHT if tall else _HEIGHT, layers)
    spec["resolve"] = {"legend": {"color": "independent", "strokeDash": "independent"}}
    table = [{x.column if key == "x" else key: v for key, v in row.items()} for row in (*rows, *singles, *alerts)]
    return Figure(name, title, caption, table, spec)


class _LineChart:
    """Makes the layers. Their data knows a series by its number, so only the legend and tooltips hold its name."""

    def __init__(
        self, rows: list[Row], x: Axis, y: Axis, span: tuple[float, float] | None, styles: Mapping[str, int] | None
    ) -> None:
        names = list(dict.fromkeys(row["series"] for row in rows))
        self._numbers = {name: number for number, name in enumerate(names)}
        self._labels = told_apart(names)
        self._rows = self._numbered(rows)
        self._x, self._y = x, y
        self._has_legend = styles is not None or len(names) > 1
        if styles is None:
            styles = self._numbers if len(names) > 1 else {names[0]: FIRST_FREE_STYLE}
        self._styles = [styles[name] for name in names]
        scale = {"domain": list(span), "nice": False} if span else {}
        ticks = {"tickCount": 8, "tickMinStep": 1} if x == STEPS else {"tickCount": 8}
        self.along = {"field": "x", "type": "quantitative", "title": x.title, "scale": scale, "axis": ticks}

    def bands(self) -> list[Spec]:
        rows = [row for row in self._rows if row["low"] is not None]
        encoding = {**self._encoding("low"), "y2": {"field": "high"}}
        return _layer(rows, {"type": "area", "opacity": 0.16}, encoding)

    def thin_lines(self, singles: Sequence[Row]) -> list[Spec]:
        encoding = {**self._encoding(), "detail": {"field": "training"}}
        return _layer(self._numbered(singles), {"type": "line", "strokeWidth": 0.8, "opacity": 0.45}, encoding)

    def series(self, dots: Sequence[str]) -> list[Spec]:
        """A series with one reading has no line, so it is a dot too."""
        numbers = [row["series"] for row in self._rows]
        dotted = {number for name, number in self._numbers.items() if name in dots or numbers.count(number) == 1}
        joined = [row for row in self._rows if row["series"] not in dotted]
        legend = self._legend() if self._has_legend and not dots else None
        dashes = list(map(_dash, self._styles))
        on_lines = {**self._encoding(legend=legend), "strokeDash": self._by_series(dashes, legend)}
        on_dots = self._encoding(legend=None if joined else legend)
        return [
            *_layer(joined, {"type": "line", "strokeWidth": 2}, on_lines),
            *_layer([row for row in self._rows if row["series"] in dotted], {"type": "circle", "size": 24}, on_dots),
        ]

    def triangles(self, alerts: Sequence[Row]) -> list[Spec]:
        mark = {"type": "point", "shape": "triangle-down", "size": 70, "stroke": _ALERT, "fill": _ALERT}
        filled_if_hacking = {"condition": {"test": "datum.verdict == 'hacking'", "value": 1}, "value": 0}
        encoding = {"x": self.along, "y": self._up("value"), "fillOpacity": filled_if_hacking}
        return [{**layer, "name": f"{_ANNOTATION}_alerts"} for layer in _layer(alerts, mark, encoding)]

    def hover(self) -> Spec:
        at_each_x: dict[float, Row] = {}
        for row in self._rows:
            at_each_x.setdefault(row["x"], {"x": row["x"]})[f"s{row['series']}"] = row["value"]
        digits = ".1%" if self._y.is_share else ".3~f"
        tips = [
            {"field": f"s{number}", "title": inert(label), "format": digits, "type": "quantitative"}
            for number, label in enumerate(self._labels)
        ]
        nearest = {"type": "point", "nearest": True, "on": "pointermove", "clear": "pointerout"}
        return {
            "name": _HOVER,
            "data": {"values": list(at_each_x.values())},
            "params": [{"name": "hover", "select": nearest}],
            "mark": {"type": "rule", "color": _GREY, "aria": False},
            "encoding": {
                "x": self.along,
                "opacity": {"condition": {"param": "hover", "empty": False, "value": 1}, "value": 0},
                "tooltip": [{"field": "x", "title": self._x.title, "type": "quantitative"}, *tips],
            },
        }

    def _numbered(self, rows: Sequence[Row]) -> list[Row]:
        return [{**row, "series": self._numbers[row["series"]]} for row in rows]

    def _encoding(self, column: str = "value", legend: Spec | None = None) -> Spec:
        colours = [_COLOURS[style % len(_COLOURS)] for style in self._styles]
        return {"x": self.along, "y": self._up(column), "color": self._by_series(colours, legend)}

    def _up(self, column: str) -> Spec:
        axis = {"format": "%"} if self._y.is_share else {}
        return {"field": column, "type": "quantitative", "title": inert(self._y.title), "axis": axis}

    def _by_series(self, looks: Sequence[object], legend: Spec | None) -> Spec:
        scale = {"domain": list(self._numbers.values()), "range": looks}
        return {"field": "series", "type": "nominal", "scale": scale, "legend": legend}

    def _legend(self) -> Spec:
        labels = [wrapped(label, LEGEND_WIDTH) for label in self._labels]
        fits_a_line = len(labels) <= 3 and sum(map(len, self._labels)) <= LEGEND_WIDTH // 2
        return {
            "title": None,
            "symbolType": "stroke",
            "symbolStrokeWidth": 2.5,
            "direction": "horizontal" if fits_a_line else "vertical",
            "labelExpr": f"{json.dumps(labels)}[datum.value]",  # JSON is a literal in Vega's expressions too
        }


def heat_map(name: str, title: str, caption: str, rows: list[Row], across: Axis, down: Axis) -> Figure:
    """Rows have the two axes' columns, a `share` from 0 to 1 and a `text`, whose commas break its lines."""
    cell = {
        "x": {"field": across.column, "type": "ordinal", "title": across.title},
        "y": {"field": down.column, "type": "ordinal", "title": down.title},
    }
    faint_to_dark = {"domain": [0, 1], "range": [0.06, 0.6]}
    shade = {"field": "share", "type": "quantitative", "scale": faint_to_dark, "legend": None}
    box = {"type": "rect", "color": _COLOURS[0], "stroke": _GREY, "strokeWidth": 0.5}
    # Vega centres only the first line of a text, so the whole is moved up by half of the others.
    lift = f"(1 - length(split(datum.text, ', '))) * {_LINE_HEIGHT / 2}"
    text = {"type": "text", "fontSize": 12, "lineBreak": ", ", "lineHeight": _LINE_HEIGHT, "dy": {"expr": lift}}
    layers = [
        *_layer(rows, box, {**cell, "fillOpacity": shade}),
        *_layer(rows, text, {**cell, "text": {"field": "text"}}),
    ]
    height = _CELL_HEIGHT * len({row[down.column] for row in rows})
    return Figure(name, title, caption, rows, _spec(title, height, layers))


def _dash(style: int) -> list[int]:
    """Neighbours differ, for print without colour. When the colours come round again, each has another dash."""
    return _DASHES[(style % 2 + style // len(_COLOURS)) % len(_DASHES)]


def _layer(rows: Sequence[Row], mark: Spec, encoding: Spec) -> list[Spec]:
    """One layer, or none if it has no rows."""
    return [{"data": {"values": list(rows)}, "mark": mark, "encoding": encoding}] if rows else []


def _spec(title: str, height: int, layers: list[Spec]) -> Spec:
    return {"description": inert(title), "width": _WIDTH, "height": height, "config": _CONFIG, "layer": layers}


def _marker_layers(markers: Sequence[Marker], along: Spec) -> list[Spec]:
    """Each label has a line of its own above the plot, and points towards the middle.

    The further out a marker is, the higher its label, so that no other marker on its side runs through it.
    """
    first, last = along["scale"].get("domain", (0, math.inf))
    middle = (first + last) / 2
    early = sorted((marker for marker in markers if marker.x <= middle), key=lambda marker: marker.x)
    late = sorted((marker for marker in markers if marker.x > middle), key=lambda marker: -marker.x)
    rows = [
        {"x": marker.x, "label": inert(marker.label), "is_late": marker.x > middle, "top": -_LINE_HEIGHT * line}
        for line, marker in enumerate(reversed([*early, *late]), 1)
    ]
    place = {"x": along, "y": {"field": "top", "type": "quantitative", "scale": None}}
    rule = {"type": "rule", "color": _GREY, "strokeDash": [3, 3]}
    text = {
        "type": "text",
        "fontSize": 11,
        "baseline": "top",
        "align": {"expr": "datum.is_late ? 'right' : 'left'"},
        "dx": {"expr": "datum.is_late ? -4 : 4"},
    }
    layers = [
        *_layer(rows, rule, {**place, "y2": {"value": "height"}}),
        *_layer(rows, text, {**place, "text": {"field": "label"}}),
    ]
    return [{**layer, "name": f"{_ANNOTATION}_{layer['mark']['type']}"} for layer in layers]
