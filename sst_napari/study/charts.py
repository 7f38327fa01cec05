"""The figures of a review that the report draws as charts."""

from dataclasses import dataclass

import numpy as np

from sst_napari.metrics.glossary import SCORES
from sst_napari.study.agreement import UNKNOWN, Agreement, Review

BINS = 10


@dataclass(frozen=True)
class Bar:
    """One labelled bar. Its length and interval are shares of the axis."""

    label: str
    text: str
    length: float
    interval: tuple[float, float] | None = None


@dataclass(frozen=True)
class Chart:
    """Bars that lie on an axis from 0 to `end` or, for a histogram, stand on it."""

    title: str
    bars: list[Bar]
    end: str = "1"
    is_histogram: bool = False


def charts_of(review: Review) -> list[Chart]:
    """Draw the charts that have something to show, all on the review's leading score."""
    charts, profiles = [], review.profiles()
    if review.pairs:
        name = review.columns[0]
        title = SCORES[name].title
        values = np.clip([scores[name] for _, _, scores in review.ranked_images()], 0, 1)
        counts, edges = np.histogram(values, BINS, (0, 1))
        columns = [
            Bar(f"{low:.1f} to {high:.1f}", str(count or ""), count / counts.max())
            for low, high, count in zip(edges[:-1], edges[1:], counts, strict=True)
        ]
        charts += [
            Chart(f"Images by their {title}", columns, is_histogram=True),
            Chart(f"{title} with the rest", _bars({p.name: p.with_rest for p in profiles}, name)),
        ]
        if len(by_help := review.by_help()) > 2 or UNKNOWN in by_help:
            charts.append(Chart(f"{title} by help", _bars(by_help, name)))
    if seconds := {p.name: p.seconds for p in profiles if p.seconds}:
        most = max(seconds.values())
        bars = [Bar(who, f"{time:.0f}", time / most) for who, time in seconds.items()]
        charts.append(Chart("Mean seconds an image", bars, f"{most:.0f}"))
    return charts


def _bars(rows: dict[str, Agreement], score: str) -> list[Bar]:
    bars = []
    for label, agreement in rows.items():
        if estimate := agreement.scores.get(score):
            ends = estimate.interval
            interval = (max(ends[0], 0), max(ends[1], 0)) if ends else None
            text = SCORES[score].show(estimate.mean)
            bars.append(Bar(label, text, max(estimate.mean, 0), interval))
    return bars
