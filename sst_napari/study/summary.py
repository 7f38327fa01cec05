"""A review as tables of text, which the Review panel and the report both show."""

from dataclasses import dataclass

import numpy as np

from sst_napari.io.summary import counted
from sst_napari.metrics.agreement import bootstrap
from sst_napari.metrics.classes import class_ious, kappa
from sst_napari.metrics.glossary import SCORES
from sst_napari.study.agreement import Agreement, Estimate, Review
from sst_napari.study.readers import READER_SCORES


@dataclass(frozen=True)
class Table:
    """One table, with every cell as text."""

    title: str
    caption: str
    header: list[str]
    rows: list[list[str]]


def overview(review: Review) -> str:
    """Say how much was annotated and compared."""
    annotators = len({own.annotator for own in review.annotations} | set(review.class_pixels))
    who = "" if review.anonymous else f" by {counted(annotators, 'annotator')}"
    reasons = {
        "share no labelled pixel": review.disjoint_pairs,
        "are both empty": review.empty_pairs,
    }
    left_out = "".join(
        f" Pairs that {reason}, and are left out of the scores: {count}."
        for reason, count in reasons.items()
        if count
    )
    compared = "No image has two to compare yet."
    if count := len(review.ranked_images()):
        compared = f"Compared on {counted(count, 'image')} with two or more."
    return (
        f"{counted(len(review.annotations), 'segmentation')}{who}, of {len(review.examples):,} out "
        f"of {counted(review.images, 'image')}. {compared}{left_out}"
    )


def summary_tables(review: Review) -> list[Table]:
    """Make the tables that have rows. The one of images has each image's name first."""
    titles = [SCORES[name].title for name in review.columns]

    def cells(agreement: Agreement) -> list[str]:
        scores = [
            _show(agreement.scores.get(name), SCORES[name].decimals) for name in review.columns
        ]
        return [*scores, str(agreement.images), str(agreement.pairs)]

    def table(title: str, caption: str, first: str, rows: dict[str, Agreement]) -> Table:
        lines = [[name, *cells(row)] for name, row in rows.items() if row.pairs]
        return Table(title, caption, [first, *titles, "Images", "Pairs"], lines)

    profiles = review.profiles()
    note = ""
    if review.anonymous:
        note = " BSDS500 names nobody: a number is a position in each file, not one person."
    tables = [
        *_reader_tables(review),
        table(
            "Agreement",
            "Means over images, with 95% bootstrap intervals over images. Help from one model "
            "inflates agreement, so quote the pairs without suggestions where there are any.",
            "Work",
            review.by_help(),
        ),
        Table(
            "Annotators",
            "Style compares their number of segments with the others' on the same images. Changed "
            "is the share of a suggestion's pixels that they moved." + note,
            ["Annotator", "Images", "Segments", "Style", "Seconds", "Edits", "Changed"],
            [
                [
                    p.name,
                    str(p.images),
                    f"{p.segments:.1f}",
                    p.style,
                    _number(p.seconds, ".0f"),
                    _number(p.gestures, ".1f"),
                    _number(p.changed, ".0%"),
                ]
                for p in profiles
            ],
        ),
        table("Each with the rest", "", "Annotator", {p.name: p.with_rest for p in profiles}),
        table("Each pair", "", "Annotators", review.by_pair()),
        table(
            "Each with the consensus",
            "On the images whose consensus is stored. One that was built from these annotations "
            "flatters them.",
            "Annotator",
            review.by_consensus(),
        ),
        *_class_tables(review),
        Table(
            "Images",
            "The least agreed come first.",
            ["Image", *titles, "Annotators"],
            [
                [image, *(SCORES[name].show(value) for name, value in scores.items()), str(count)]
                for image, count, scores in review.ranked_images()
            ],
        ),
    ]
    return [table for table in tables if table.rows]


def _reader_tables(review: Review) -> list[Table]:
    if not review.has_masks:
        return []
    rows = [
        [name, *(SCORES[key].show(scores.get(key)) for key in READER_SCORES), str(images)]
        for name, images, scores in review.readings.means()
    ]
    caption = (
        "The other readers' masks are scored against each one's, as a model's samples would be. "
        "Means over images; two empty masks match in IoU, and are left out of Dice."
    )
    header = ["Reader", *(SCORES[key].title for key in READER_SCORES), "Images"]
    return [Table("Masks", caption, header, rows)]


def _class_tables(review: Review) -> list[Table]:
    if not review.class_pixels:
        return []
    tables = [matrix for matrices in review.confusions.values() for matrix in matrices]
    pooled = sum((matrix + matrix.T for matrix in tables), np.zeros((len(review.classes),) * 2))
    pixels = np.array(list(review.class_pixels.values()))
    shares = pixels / np.maximum(pixels.sum(axis=1, keepdims=True), 1)
    ious, used = class_ious(pooled), np.flatnonzero(pooled.sum(axis=1))
    kappas = {pair: [kappa(m) for m in ms if m.any()] for pair, ms in review.confusions.items()}
    return [
        Table(
            "Classes",
            "IoU between annotators, over the pixels that both labelled; then each annotator's "
            "share of labelled pixels in the class.",
            ["Class", "IoU", *review.class_pixels],
            [
                [
                    name,
                    _number(ious[k] if k in used else None, ".3f"),
                    *(f"{x:.1%}" for x in shares[:, k]),
                ]
                for k, name in enumerate(review.classes)
            ],
        ),
        Table(
            "Class agreement",
            "Cohen's kappa, as a mean over images with its 95% bootstrap interval.",
            ["Annotators", "Kappa", "Images"],
            [
                [
                    " and ".join(pair),
                    _show(Estimate(float(np.mean(v)), bootstrap(v)), 3),
                    str(len(v)),
                ]
                for pair, v in kappas.items()
                if v
            ],
        ),
        Table(
            "Confusion",
            "Where one annotator chose the row's class, how often another chose the column's.",
            ["Class", *(review.classes[k] for k in used)],
            [
                [review.classes[k], *(f"{x:.1%}" for x in pooled[k, used] / pooled[k].sum())]
                for k in used
            ],
        ),
    ]


def _show(estimate: Estimate | None, decimals: int) -> str:
    if estimate is None:
        return "–"
    interval = "–".join(f"{end:.{decimals}f}" for end in estimate.interval or ())
    return f"{estimate.mean:.{decimals}f}" + (f" ({interval})" if interval else "")


def _number(value: float | None, form: str) -> str:
    return "–" if value is None else format(value, form)
