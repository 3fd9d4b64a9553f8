"""One run, or two side by side, as a page; and the files in which a run is kept."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined, TemplateError

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.evaluation.report.charts import Json
from hdst_tracker_ros.io.files import read_text

METRICS, PAGE, DATA, PARAMETERS = RUN_FILES = "metrics.json", "report.html", "report.json", "run_parameters.yaml"
MEANINGS = {
    "HOTA": "detection and association together",
    "DetA": "HOTA's detection part",
    "AssA": "HOTA's association part",
    "MOTA": "100 less the misses, false boxes and switches for each hundred true boxes",
    "IDF1": "boxes that have their object's main id",
    "IDSW": "identity switches",
    "FP": "false boxes",
    "FN": "missed boxes",
    "MT": "objects tracked for over 80% of their time",
    "ML": "objects tracked for under 20% of their time",
    "AUC": "area under the success curve",
    "P20": "centres within 20 pixels",
    "NormP": "centres within a fifth of the target's size",
    "mIoU": "mean overlap",
}
LOWER_IS_BETTER = ("IDSW", "FP", "FN", "ML")


def save_run(folder: Path, run: Json) -> None:
    """metrics.json has no timings, so equal runs give equal files."""
    recordings = {
        name: one["scores"] | {key: one[key] for key in ("frames", "truth", "counts", "notes")}
        for name, one in run["recordings"].items()
    }
    metrics = run["scores"] | {key: run[key] for key in ("protocol", "settings", "failed", "parameters")}
    (folder / METRICS).write_text(json.dumps(metrics | {"recordings": recordings}, indent=2) + "\n")
    (folder / DATA).write_text(json.dumps(run))
    (folder / PAGE).write_bytes(render([run]))


def compare(folders: list[Path]) -> bytes:
    """The page for runs that `save_run` has kept."""
    texts = [read_text(folder / DATA) for folder in folders]
    try:
        return render([json.loads(text) | {"name": str(folder)} for text, folder in zip(texts, folders, strict=True)])
    except (ValueError, TypeError, KeyError, TemplateError):
        raise InputError(f"{DATA} in {' or '.join(map(str, folders))} is damaged; run `hdst eval` again") from None


def render(runs: list[Json]) -> bytes:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )

    def table(key: str) -> dict[str, list[Any]]:
        return {name: [run[key].get(name) for run in runs] for run in runs for name in run[key]}

    scored = [{name: one["frames"] for name, one in run["recordings"].items() if one["scores"]} for run in runs]
    page = templates.get_template("report.html").render(
        runs=runs,
        **{key: table(key) for key in ("recordings", "scores", "settings", "parameters")},
        same_protocol=runs[0]["protocol"] == runs[-1]["protocol"],
        same_recordings=scored[0] == scored[-1],
        meanings=MEANINGS,
        lower_is_better=LOWER_IS_BETTER,
    )
    return page.encode(errors="replace")
