"""How an import, an export or a measurement ends."""

from dataclasses import dataclass, field
from pathlib import Path

from sst_napari.io.listing import describe_passed_over


@dataclass
class Summary:
    """What an import, an export or a measurement did, passed over and failed at. Print it."""

    headline: str = ""
    count: int = 0
    """The planes that were imported, exported or measured."""
    remarks: list[str] = field(default_factory=list)
    passed_over: dict[Path, str] = field(default_factory=dict)
    """Files that were not meant to be read, each with a reason that follows its name."""
    failed: list[str] = field(default_factory=list)
    """A sentence for each file that was meant to be read and could not be."""

    def fail(self, error: Exception) -> None:
        """Note a failure once, however many planes it spoils."""
        if str(error) not in self.failed:
            self.failed.append(str(error))

    def remark(self, *sentences: str) -> None:
        """Add those of these remarks that it does not have."""
        self.remarks += [text for text in sentences if text not in self.remarks]

    def lines(self) -> list[str]:
        """List all but the failures, which a command prints apart."""
        return [*self.remarks, *describe_passed_over(self.passed_over), self.headline]

    def __str__(self) -> str:
        *details, headline = self.lines()
        return "\n".join([headline, *self.failed, *details])


def counted(count: int, noun: str) -> str:
    """Write the count with its noun, such as "1 mask" or "1,200 masks"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def some_of(names: list[str], shown: int = 30) -> str:
    """Write the first few names, and how many more there are."""
    rest = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + rest
