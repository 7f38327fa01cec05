"""One label file that is never half written, and never overwritten unseen."""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, ConfigDict

from sst_napari.arrays import Array
from sst_napari.errors import ConflictError, check_version, validating
from sst_napari.files import write_whole
from sst_napari.io.labels import encode_labels, read_labels, read_note

VERSION = 1
LABEL_SUFFIXES = (".png", ".tif", ".tiff", ".PNG", ".TIF", ".TIFF", ".bmp", ".gif", ".jpg", ".jpeg")
"""JPEG is among them so that such a mask is refused by name, not overlooked."""
LOCK_SECONDS = 30


class Record(BaseModel):
    """Where labels came from. A file that was laid out by hand has only the defaults."""

    model_config = ConfigDict(frozen=True, protected_namespaces=())

    version: int = VERSION
    annotator: str = ""
    saved: datetime | None = None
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


def read_record(path: Path) -> Record:
    note = read_note(path)
    check_version(path, note.get("version", VERSION), VERSION)
    with validating(path):
        return Record.model_validate(note)


@dataclass
class Slot:
    """The labels at `root/relative` with any suffix. It remembers the version that it last saw."""

    root: Path
    relative: Path
    seen: str | None = None

    def _files(self) -> list[Path]:
        """Oldest first: a crash can leave a PNG beside the TIFF that replaced it."""
        paths = (Path(f"{self.root / self.relative}{suffix}") for suffix in LABEL_SUFFIXES)
        distinct: list[Path] = []
        for path in paths:
            if path.is_file() and not any(path.samefile(other) for other in distinct):
                distinct.append(path)
        return sorted(distinct, key=lambda path: path.stat().st_mtime_ns)

    @property
    def path(self) -> Path | None:
        return next(reversed(self._files()), None)

    def _digest(self) -> str | None:
        path = self.path
        return hashlib.sha256(path.read_bytes()).hexdigest() if path else None

    def watch(self) -> "Slot":
        """Take what is there now as seen."""
        self.seen = self._digest()
        return self

    def read(self) -> tuple[Array, Record] | None:
        path = self.watch().path
        return (read_labels(path), read_record(path)) if path else None

    def write(self, labels: Array, record: Record, *, keep_history: bool = True) -> Path:
        """Replace the file. If someone else has since, both versions are kept and this raises."""
        record = record.model_copy(update={"saved": datetime.now(UTC)})
        content, suffix = encode_labels(labels, record.model_dump(mode="json"))
        with self._lock():
            if self._digest() not in (self.seen, None):
                aside = self._dated("conflicts", suffix)
                write_whole(aside, content)
                raise ConflictError(
                    f"Another window saved {self.path} first; this version is kept as {aside}, "
                    "so close one window and reopen the image."
                )
            earlier = self._files()
            if keep_history:
                self._archive(earlier)
            path = Path(f"{self.root / self.relative}{suffix}")
            write_whole(path, content)
            for other in earlier:
                if other.exists() and not other.samefile(path):
                    other.unlink()
            self.seen = hashlib.sha256(content).hexdigest()
        return path

    def remove(self, *, keep_history: bool = False) -> None:
        """Delete the version that was seen; someone else's newer one stays."""
        with self._lock():
            if self._digest() == self.seen:
                if keep_history:
                    self._archive(self._files())
                for path in self._files():
                    path.unlink()
                self.seen = None

    def _archive(self, paths: list[Path]) -> None:
        for path in paths:
            write_whole(self._dated("history", path.suffix), path.read_bytes())

    def _dated(self, folder: str, suffix: str) -> Path:
        return Path(
            f"{self.root / folder / self.relative}.{datetime.now(UTC):%Y%m%dT%H%M%S%f}{suffix}"
        )

    def _lock(self) -> FileLock:
        folder = (self.root / self.relative).parent
        folder.mkdir(parents=True, exist_ok=True)
        return FileLock(folder / ".lock", timeout=LOCK_SECONDS)
