"""What the lead sees of a study: its tables, and one image's versions."""

from typing import NamedTuple

from sst_napari.arrays import Array
from sst_napari.colouring import coloured_alike
from sst_napari.metrics.agreement import disagreement_map
from sst_napari.metrics.glossary import SCORES
from sst_napari.progress import Progress, silent
from sst_napari.study.agreement import Review
from sst_napari.study.items import Item
from sst_napari.study.summary import Table, overview, summary_tables
from sst_napari.workflow.lead import Lead
from sst_napari.workflow.maps import as_bytes
from sst_napari.workflow.status import ImageStatus, Status


class Overview(NamedTuple):
    """A study in words and tables."""

    headline: str
    tables: dict[str, Table]
    """By title. The first is "Images", in which each row starts with an image's id."""
    status: Status


class Versions(NamedTuple):
    """One image's annotations, renumbered to be shown in like colours."""

    item: Item
    truths: dict[str, Array]
    consensus: Array | None
    disagreement: Array | None
    """From 0 to 255, if there are two annotations or more."""


def read_overview(lead: Lead, progress: Progress = silent) -> Overview:
    """Compare the annotators, and count their work."""
    review, status = lead.review(progress), lead.status(progress)
    own, problems = [_images(review, status), _progress(status)], review.problems
    others = [table for table in summary_tables(review) if table.title != "Images"]
    left_out = f"\nLeft out ({len(problems)}): {problems[0]}" if problems else ""
    return Overview(overview(review) + left_out, {x.title: x for x in own + others}, status)


def read_versions(lead: Lead, item: Item) -> Versions:
    """Read an image's annotations and consensus, and map where people differ."""
    truths, agreed = lead.annotations(item), lead.consensus(item)
    differing = as_bytes(disagreement_map([*truths.values()])) if len(truths) > 1 else None
    colours = coloured_alike([*truths.values(), *([] if agreed is None else [agreed])])
    named = dict(zip(truths, colours, strict=False))
    return Versions(item, named, None if agreed is None else colours[-1], differing)


def describe_image(about: ImageStatus) -> str:
    """Give an image's flags, what was sent back and its assignment, a line each."""
    notes = [f"Flagged by {name}: {comment}" for name, comment in about.flags.items()]
    notes += [f"Sent back to {name}: {comment}" for name, comment in about.returned.items()]
    notes += [f"Assigned to {', '.join(about.assigned)}."] if about.assigned else []
    return "\n".join(notes)


def _images(review: Review, status: Status) -> Table:
    leading = next(iter(review.columns), "covering")  # With one annotator there is no score.
    scores = {
        image: SCORES[leading].show(own.get(leading)) for image, _, own in review.ranked_images()
    }
    rows = []
    for image in (status.images[x] for x in scores | status.images if x in status.images):
        marks = {"flagged": image.flags, "sent back": image.returned, image.role or "": image.role}
        notes = [
            word
            for word, applies in (marks | {"consensus": image.has_consensus}).items()
            if applies
        ]
        rows.append(
            [image.id, scores.get(image.id, "–"), str(len(image.finished)), ", ".join(notes)]
        )
    header = ["Image", SCORES[leading].title, "People", "Notes"]
    return Table("Images", "The least agreed come first. Click one to see it.", header, rows)


def _progress(status: Status) -> Table:
    rows = [
        [
            person.name,
            str(person.finished),
            str(person.drafts),
            "–" if person.median_seconds is None else f"{person.median_seconds:.0f}",
            "–" if person.check_score is None else f"{person.check_score:.2f}",
        ]
        for person in status.annotators.values()
    ]
    caption = f"{status.annotations} of the {status.needed} annotations that the study needs."
    return Table("Progress", caption, ["Annotator", "Done", "Drafts", "Seconds", "Checks"], rows)
