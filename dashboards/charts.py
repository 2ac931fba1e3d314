"""Plotly figures, as plain data: building them through Plotly's classes takes 100 times as long.

A series names its colour as a CSS variable in `meta`, so that it follows the theme. Each point's
`customdata` is the address of the traces that it counts, then the text of its tooltip.
"""

from urllib.parse import urlencode

from django.utils import timezone
from django.utils.formats import date_format
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from dashboards.figures import Outcomes, RankedIssue
from dashboards.periods import Period
from tracing.analysis.jsontext import Json
from tracing.analysis.layers import LAYER_NAMES, Layer
from tracing.clock import HOUR, to_datetime


def failure_rate_by_layer(outcomes: Outcomes, period: Period, traces_url: str) -> Json:
    series = []
    for layer, _total in outcomes.layers:
        points = []
        for bucket, failed in sorted(outcomes.failed_by_layer[layer].items()):
            analysed = outcomes.analysed_by_bucket[bucket]
            query = {"outcome": "failed", "layer": layer} | period.bounds(bucket)
            tip = _("%(part)d of %(whole)d traces") % {"part": failed, "whole": analysed}
            points.append((bucket, failed / analysed, f"{traces_url}?{urlencode(query)}", tip))
        series.append(_bars(Layer(layer), period, points, "%{y:.1%} · "))
    return _figure(series, period, {"tickformat": ".0%"})


def issue_over_time(ranked: RankedIssue, period: Period, traces_url: str) -> Json:
    points = [
        (
            bucket,
            float(traces),
            f"{traces_url}?{urlencode({'issue': ranked.issue.pk} | period.bounds(bucket))}",
            ngettext("%d trace", "%d traces", traces) % traces,
        )
        for bucket, traces in enumerate(ranked.by_bucket)
        if traces
    ]
    whole_numbers = {"dtick": 1} if max(ranked.by_bucket) < 5 else {}
    return _figure([_bars(Layer(ranked.issue.layer), period, points, "")], period, whole_numbers)


def _bars(
    layer: Layer, period: Period, points: list[tuple[int, float, str, str]], value_format: str
) -> Json:
    width = period.bucket_hours * HOUR
    return {
        "type": "bar",
        "name": _(LAYER_NAMES[layer]),
        "meta": f"--layer-{layer}",
        "x": [_local(_drawn_from(period, bucket)) for bucket, *_rest in points],
        "y": [value for _bucket, value, *_rest in points],
        "width": width * 0.84,
        "offset": width * 0.08,
        "customdata": [[url, tip, _label(period, bucket)] for bucket, _y, url, tip in points],
        "hovertemplate": "<b>%{fullData.name}</b><br>"
        + value_format
        + "%{customdata[1]}<br>%{customdata[2]}<extra></extra>",
    }


def _figure(series: list[Json], period: Period, y_axis: Json) -> Json:
    end = period.edges[-1] + period.bucket_hours * HOUR
    return {
        "data": series,
        "layout": {
            "barmode": "stack",
            "showlegend": False,
            "dragmode": False,
            "margin": {"l": 8, "r": 8, "t": 8, "b": 8},
            "xaxis": {
                "type": "date",
                "range": [_local(_drawn_from(period, 0)), _local(end)],
                "showgrid": False,
                "automargin": True,
            },
            "yaxis": {"rangemode": "nonnegative", "zeroline": False, "automargin": True} | y_axis,
        },
    }


def _drawn_from(period: Period, bucket: int) -> int:
    """The first bucket may be short, but its bar is as wide as the others."""
    if bucket == 0 and len(period.edges) > 1:
        return period.edges[1] - period.bucket_hours * HOUR
    return period.edges[bucket]


def _local(ms: int) -> str:
    # Plotly knows no time zones, so it is given the viewer's wall clock.
    return timezone.localtime(to_datetime(ms)).strftime("%Y-%m-%d %H:%M")


def _label(period: Period, bucket: int) -> str:
    times = [timezone.localtime(to_datetime(ms)) for ms in period.bounds(bucket).values()]
    shown = [date_format(time, _("M j, H:i")) for time in times]
    return " – ".join([*shown, _("now")][:2])
