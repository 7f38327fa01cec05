"""One label file that is never half written, and never overwritten unseen."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pydantic import AwareDatetime, BaseModel, ConfigDict

from sst_napari.arrays import Array
from sst_napari.errors import ConflictError, InputError, check_version, validating
from sst_napari.files import locked, write_whole
from sst_napari.io.calibration import Calibration
from sst_napari.io.labels import encode_labels, read_note
from sst_napari.io.masks import MaskOptions
from sst_napari.io.pairing import name_key

VERSION = 1
LABEL_SUFFIXES = (".png", ".tif", ".tiff", ".bmp", ".gif", ".nii", ".nii.gz", ".jpg", ".jpeg")
"""JPEG is among them so that such a mask is refused by name, not overlooked."""
NEVER = datetime.min.replace(tzinfo=UTC)
TICK = timedelta(microseconds=1)


class Record(BaseModel):
    """Where labels came from. A file that was laid out by hand has only the defaults."""

    model_config = ConfigDict(frozen=True, protected_namespaces=())

    version: int = VERSION
    annotator: str = ""
    saved: AwareDatetime | None = None
    seconds: float = 0.0
    gestures: int = 0
    strokes: int = 0
    """Edits by brush, fill or polygon."""
    model: str = ""
    model_fingerprint: str = ""
    start: str = ""
    """The starting point: sample, best, superpixels or masks."""
    seed: int | None = None
    bias: float = 0.0
    changed: float | None = None
    """The share of pixels that the annotator took out of their place in the starting point."""
    image: str = ""
    """The fingerprint of the image's pixels."""
    classes: tuple[str, ...] = ()
    """For a class map: label k is classes[k - 1]."""
    revises: bool | None = None
    """For a draft: whether it began on finished labels."""
    edits: dict[str, int] = {}
    """For a draft from the browser: the number of each page's last edit that is in the labels."""


def read_record(path: Path) -> Record:
    """Read the record in a label file."""
    note = read_note(path)
    check_version(path, note.get("version", VERSION), VERSION)
    with validating(path):
        return Record.model_validate(note)


def saved_at(path: Path) -> datetime:
    """Date a file by its record, which copying keeps, or else by the file system."""
    return _recorded_date(path) or datetime.fromtimestamp(path.stat().st_mtime, UTC)


def _recorded_date(path: Path | None) -> datetime | None:
    try:
        return read_record(path).saved if path else None
    except InputError:
        return None  # The damage is reported when the labels are read.


def newest(paths: list[Path]) -> Path | None:
    """Choose the latest of one item's files: a crash or a copy can leave a PNG beside a TIFF."""
    return max(paths, key=saved_at) if len(paths) > 1 else next(iter(paths), None)


def digest_of(path: Path) -> str:
    """Compute a digest that tells one version of a file from another."""
    return hashlib.sha256(path.read_bytes()).hexdigest()


@dataclass
class Slot:
    """The labels at `root/relative` with any suffix. It remembers the version that it last saw."""

    root: Path
    relative: Path
    fallback: Path | None = None
    """The file that the index found: its name in another case, or the TIFF of a whole stack."""
    latest: datetime = field(default=NEVER, init=False)
    """The date of the latest version that is known here. What is written is dated after it."""
    options: MaskOptions = field(default_factory=MaskOptions)
    """How to read the file, if it is another program's."""
    calibration: Callable[[], Calibration] | None = None
    """Reads the image's, which the file of a volume carries too."""
    _seen: str | None = field(default=None, init=False)
    _aside: Path | None = field(default=None, init=False)

    def _files(self) -> list[Path]:
        stem = self.root / self.relative
        paths = [path for suffix in LABEL_SUFFIXES if (path := Path(f"{stem}{suffix}")).is_file()]
        other = self.fallback
        is_respelled = other and other.is_file() and name_key(other.stem) == name_key(stem.name)
        if other and is_respelled and not any(map(other.samefile, paths)):
            paths.append(other)
        return paths

    @property
    def path(self) -> Path | None:
        """The file that holds the labels now."""
        fallback = self.fallback if self.fallback and self.fallback.is_file() else None
        return newest(self._files()) or fallback

    def _digest(self) -> str | None:
        path = newest(self._files())
        return digest_of(path) if path else None

    def watch(self) -> Slot:
        """Take what is there now as seen."""
        self._seen, self.latest = self._digest(), _recorded_date(self.path) or NEVER
        return self

    @property
    def was_replaced(self) -> bool:
        """Whether someone else has written here unseen. An old copy that came back is no one's."""
        if self._digest() in (self._seen, None):
            return False
        date = _recorded_date(self.path)
        return date is None or date > self.latest

    def write(
        self,
        labels: Array,
        record: Record,
        *,
        keep_history: bool = True,
        after: datetime = NEVER,
    ) -> Path:
        """Replace the file, and date it after `latest` and `after` even if this clock is behind.

        Raises
        ------
        ConflictError
            If someone else has replaced it first. Both versions are then kept.
        """
        date = max(datetime.now(UTC), self.latest + TICK, after + TICK)
        record = record.model_copy(update={"saved": date})
        content, suffix = self._encode(labels, record)
        path = Path(f"{self.root / self.relative}{suffix}")
        with locked(path.parent):
            if self.was_replaced:
                raise self.write_aside(labels, record)
            earlier = self._files()
            if keep_history:
                self._copy(earlier, "history")
            write_whole(path, content)
            for other in earlier:
                if not other.samefile(path):
                    other.unlink()
            self._seen, self.latest = hashlib.sha256(content).hexdigest(), date
        return path

    def write_aside(self, labels: Array, record: Record) -> ConflictError:
        """Keep labels that compete with the stored ones in `conflicts/`; the error says where."""
        content, suffix = self._encode(labels, record)
        self._aside = self._aside or self._dated("conflicts")
        write_whole(path := Path(f"{self._aside}{suffix}"), content)
        return ConflictError(
            f"Another window saved {self.path} first; this version is kept as {path}, "
            "so close one window and reopen the image."
        )

    def remove(self, *, keep_history: bool = False) -> Path | None:
        """Delete the labels. A version that was not seen is moved to `conflicts/` instead.

        Returns the copy, if one was kept.
        """
        with locked((self.root / self.relative).parent):
            paths, kept = self._files(), None
            if (unseen := self.was_replaced) or keep_history:
                kept = self._copy(paths, "conflicts" if unseen else "history")
            for path in paths:
                path.unlink()
            self._seen = None
        return kept

    def _encode(self, labels: Array, record: Record) -> tuple[bytes, str]:
        calibration = self.calibration() if self.calibration and labels.ndim > 2 else None
        return encode_labels(labels, record.model_dump(mode="json"), calibration)

    def _copy(self, paths: list[Path], folder: str) -> Path | None:
        copy = None
        for path in paths:
            write_whole(copy := Path(f"{self._dated(folder)}{path.suffix}"), path.read_bytes())
        return copy

    def _dated(self, folder: str) -> Path:
        return Path(f"{self.root / folder / self.relative}.{datetime.now(UTC):%Y%m%dT%H%M%S%f}")
