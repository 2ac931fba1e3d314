"""Plotly figures, as plain data: building them through Plotly's classes takes 100 times as long.

A series names its colour as a CSS variable in `meta`, so that it follows the theme. Each point's
`customdata` is the address of the traces that it counts, its value in words, its label, and the
number of those traces if that is known.
"""

from collections.abc import Iterable
from html import escape
from itertools import accumulate
from typing import Any, Literal, NamedTuple
from unicodedata import east_asian_width

from django.utils.translation import gettext as _

from dashboards.periods import Period, wall_clocks
from tracing.analysis.jsontext import Json
from tracing.clock import HOUR

PERCENT = {"tickformat": ".1~%"}
DOLLARS = {"tickprefix": "$", "exponentformat": "none"}
_HOVER = "<b>%{fullData.name}</b><br>%{customdata[1]}<br>%{customdata[2]}<extra></extra>"
_WIDEST_TICK, _WIDEST_MARKER = 18, 32  # in Latin letters


class Point(NamedTuple):
    x: Any  # a bucket's number, or a category's name
    y: float
    url: str
    text: str
    traces: int | None = None


class Series(NamedTuple):
    name: str
    colour: str
    points: list[Point]
    shape: Literal["bar", "line", "dotted"] = "bar"


class Marker(NamedTuple):
    at_ms: int
    text: str
    is_onset: bool = False


def over_time(
    period: Period,
    series: Iterable[Series],
    y_axis: Json | None = None,
    markers: Iterable[Marker] = (),
    has_legend: bool = False,
    previous: list[Point] | None = None,
) -> Json:
    """`previous` are the points of the period before, which is drawn over this one."""
    data = [_placed(each, period, period.labels) | {"showlegend": has_legend} for each in series]
    if previous:
        earlier = Series(_("Previous period"), "--text", previous, "dotted")
        data.append(_placed(earlier, period, period.previous.labels))
    (end,) = wall_clocks([period.edges[-1] + period.bucket_hours * HOUR])
    x_axis = {"type": "date", "range": [period.drawn_from[0], end]}
    figure = _figure(data, x_axis, y_axis, has_legend or bool(previous))
    if shown := sorted(each for each in markers if each.at_ms >= period.start_ms):
        figure["layout"] |= _marked(shown)
        # The markers' names are above the chart.
        figure["layout"]["legend"] |= {"y": 0, "yref": "container"}
    return figure


def _placed(series: Series, period: Period, labels: list[str]) -> Json:
    width, buckets = period.bucket_hours * HOUR, [point.x for point in series.points]
    drawn = _drawn(series, [labels[each] for each in buckets])
    if series.shape != "bar":
        return drawn | {"x": [period.middles[each] for each in buckets]}
    placed = {"width": width * 0.84, "offset": width * 0.08}
    return drawn | placed | {"x": [period.drawn_from[each] for each in buckets]}


def by_category(
    series: list[Series], y_axis: Json | None = None, x_title: str = "", stacked: bool = False
) -> Json:
    """Points come in the order of their categories. Names that look alike stay apart."""
    names = list(dict.fromkeys(point.x for each in series for point in each.points))
    places = {name: n for n, name in enumerate(names)}
    data = [
        _drawn(each, [f"{x_title} {point.x}".strip() for point in each.points])
        | {"x": [places[point.x] for point in each.points]}
        for each in series
    ]
    x_axis = {
        "tickvals": list(places.values()),
        "ticktext": [escape(_fitted(str(name), _WIDEST_TICK)) for name in names],
        # Plotly hides a slanted name that runs past the edge, and then makes no room for it.
        "ticklabeloverflow": "allow",
        "range": [-0.5, len(names) - 0.5],
        "title": {"text": x_title, "standoff": 4},
    }
    figure = _figure(data, x_axis, y_axis, has_legend=len(data) > 1)
    figure["layout"] |= {
        "barmode": "stack" if stacked else "group",
        "bargap": max(0.2, 0.8 - len(names) / 10),
    }
    return figure


def _fitted(name: str, width: int) -> str:
    """A long name loses its middle, since versions differ at the end. Chinese is twice as wide."""
    name = " ".join(name.split())
    widths = [2 if east_asian_width(each) in "WF" else 1 for each in name]
    if sum(widths) <= width:
        return name
    start, end = (sum(n < width / 2 for n in accumulate(each)) for each in (widths, widths[::-1]))
    return f"{name[:start]}…{name[-end:]}"


def _drawn(series: Series, labels: list[str]) -> Json:
    """Plotly reads markup in any text, so all of it is escaped."""
    line = {"type": "scatter", "mode": "lines+markers", "marker": {"size": 4}}
    dash = {"line": {"dash": "dot" if series.shape == "dotted" else "solid", "width": 1.5}}
    return ({"type": "bar"} if series.shape == "bar" else line | dash) | {
        "name": escape(series.name),
        "meta": series.colour,
        "y": [point.y for point in series.points],
        "customdata": [
            [point.url, escape(point.text), escape(label), point.traces]
            for point, label in zip(series.points, labels, strict=True)
        ],
        "hovertemplate": _HOVER,
    }


def _figure(data: list[Json], x_axis: Json, y_axis: Json | None, has_legend: bool) -> Json:
    values = [y for each in data for y in each["y"]]
    is_few = values and max(values) < 5 and all(type(y) is int for y in values) and len(data) == 1
    return {
        "data": data,
        "layout": {
            "barmode": "stack",
            "showlegend": has_legend,
            "legend": {
                "orientation": "h",
                "x": 0,
                "y": 1,
                "yanchor": "bottom",
                "traceorder": "normal",
            },
            "dragmode": False,
            "margin": {"l": 8, "r": 8, "t": 8, "b": 8},
            "xaxis": {"showgrid": False, "zeroline": False, "automargin": True} | x_axis,
            "yaxis": {"rangemode": "tozero", "zeroline": False, "automargin": True}
            | ({"dtick": 1} if is_few else {})
            | (y_axis or {}),
        },
    }


def _marked(markers: list[Marker]) -> Json:
    """Changes are named above the chart, on alternate lines. The onset is named inside it."""
    shapes, notes = [], []
    for n, x in enumerate(wall_clocks(each.at_ms for each in markers)):
        marker = markers[n]
        colour = "--text" if marker.is_onset else "--muted"
        line = {"width": 2} if marker.is_onset else {"width": 1, "dash": "dot"}
        shapes.append(
            {
                "type": "line",
                "x0": x,
                "x1": x,
                "yref": "paper",
                "y0": 0,
                "y1": 1,
                "line": line,
                "name": colour,
            }
        )
        inside = {"xanchor": "right", "yanchor": "top", "xshift": -3}
        place = inside if marker.is_onset else {"yanchor": "bottom", "yshift": 13 * (n % 2)}
        text = escape(_fitted(marker.text, _WIDEST_MARKER))
        notes.append(
            {
                "x": x,
                "yref": "paper",
                "y": 1,
                "showarrow": False,
                "text": f"<b>{text}</b>" if marker.is_onset else text,
                "name": colour,
            }
            | place
        )
    return {"shapes": shapes, "annotations": notes, "margin": {"l": 8, "r": 8, "t": 32, "b": 8}}
