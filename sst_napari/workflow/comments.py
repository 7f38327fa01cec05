"""Annotators' flags on images, and the lead's reasons for sending annotations back."""

from datetime import UTC, datetime
from pathlib import Path

from sst_napari.errors import InputError, validating
from sst_napari.io.layout import ANNOTATIONS, RETURNED
from sst_napari.study.documents import Comment
from sst_napari.study.items import Item
from sst_napari.study.slots import digest_of
from sst_napari.study.study import Study


def comment_path(study: Study, kind: str, annotator: str, item: Item) -> Path:
    """Find where a flag (`FLAGS`) or a reason for sending back (`RETURNED`) is stored."""
    return study.folder / study.own_folder(kind, annotator) / f"{item.id}.json"


def write_comment(path: Path, text: str, about: str = "") -> None:
    """Store a comment, dated now."""
    with validating("The comment"):
        comment = Comment(text=text, written=datetime.now(UTC), about=about)
    comment.write(path)


def read_comments(study: Study, kind: str, annotator: str) -> dict[str, Comment]:
    """Read an annotator's comments of one kind, by item id. A damaged one says so as its text."""
    known, comments = study.images.by_id, {}
    for path in sorted((study.folder / study.own_folder(kind, annotator)).glob("[!.]*.json")):
        if path.stem in known:
            try:
                comments[path.stem] = Comment.read(path)
            except InputError as error:
                comments[path.stem] = Comment(text=str(error))
    return comments


def returned_to(study: Study, annotator: str) -> dict[str, Comment]:
    """Find the annotations that were sent back, and that the annotator has not finished again."""
    return {
        item_id: comment
        for item_id, comment in read_comments(study, RETURNED, annotator).items()
        if (path := study.slot(ANNOTATIONS, annotator, study.item(item_id)).path)
        and digest_of(path) == comment.about
    }
