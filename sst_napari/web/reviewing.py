"""The lead's slow reads, in another process: agreement, the report and the exports."""

import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

from sst_napari.files import write_whole
from sst_napari.io.layout import ANNOTATIONS, CLASS_MAPS, Format
from sst_napari.io.tables import encode_csv
from sst_napari.metrics.glossary import SCORES
from sst_napari.progress import Progress
from sst_napari.study.charts import charts_of
from sst_napari.study.exporting import export
from sst_napari.study.measuring import measure_study
from sst_napari.study.summary import summary_tables
from sst_napari.web.workers import Worker
from sst_napari.workflow.lead import Lead

Download = Literal["report", "agreement", "measurements"] | Format


class Reviewer:
    """Keeps the agreement until a label file changes."""

    def __init__(self, lead: Lead) -> None:
        self._lead, self._worker = lead, Worker()
        self._known: tuple[object, dict[str, Any]] = None, {}

    def agreement(self) -> dict[str, Any]:
        """Give the study's agreement, as charts and tables."""
        study = self._lead.study
        files = [
            own for kind in (ANNOTATIONS, CLASS_MAPS) for own in study.label_files(kind).values()
        ]
        paths = [file.path for own in files for file in own.values()]
        paths += filter(
            None, (study.consensus_slot(study.item(x)).path for x in study.consensus_ids())
        )
        state = study.settings, {path: path.stat().st_mtime_ns for path in paths}
        if state != self._known[0]:
            self._known = state, self._worker.call(_agreement, self._lead) if paths else {}
        return self._known[1]

    def download(self, kind: Download, folder: Path) -> tuple[Path, list[str]]:
        """Write one file into a folder. Also returns what the lead should know about it."""
        return self._worker.call(_download, self._lead, kind, folder)

    def close(self) -> None:
        """End the other process."""
        self._worker.close()


def _agreement(lead: Lead, progress: Progress) -> dict[str, Any]:
    review = lead.review()
    result: dict[str, Any] = {"problems": review.problems}
    result["charts"] = [asdict(chart) for chart in charts_of(review)]
    result["tables"] = [asdict(table) for table in summary_tables(review)]
    if review.pairs:
        name, overall = review.columns[0], review.agreement(review.pairs)
        result["score"] = {"title": SCORES[name].title, "tip": SCORES[name].meaning}
        result["overall"] = asdict(overall.scores[name]) | {"images": overall.images}
        result["images"] = {image: scores.get(name) for image, _, scores in review.ranked_images()}
    return result


def _download(
    lead: Lead, kind: Download, folder: Path, progress: Progress
) -> tuple[Path, list[str]]:
    if kind == "report":
        lead.write_report(path := folder / "report.html")
        return path, []
    if kind == "agreement":
        review = lead.review()
        write_whole(path := folder / "agreement.csv", encode_csv(review.to_csv()))
        return path, review.problems
    if kind == "measurements":
        summary = measure_study(lead.study, path := folder / "measurements.csv")
        return path, [*summary.failed, *summary.remarks]
    summary = export(lead.study, folder / "export", kind)
    archive = shutil.make_archive(str(folder / f"labels-{kind}"), "zip", folder / "export")
    return Path(archive), [*summary.failed, *summary.remarks]
