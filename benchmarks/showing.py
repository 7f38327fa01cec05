"""Results as Markdown tables, ready for docs/benchmarks.md."""

from collections.abc import Sequence


def show(
    title: str, header: Sequence[str], rows: Sequence[Sequence[object]], decimals: int = 4
) -> None:
    def cell(value: object) -> str:
        return f"{value:.{decimals}f}" if isinstance(value, float) else str(value)

    print(f"\n{title}\n")
    for line in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(cell, line)) + " |", flush=True)
