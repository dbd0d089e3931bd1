"""A run's losses and scores over time: `history.csv`, and its chart."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from drone_detect.errors import InputError, naming
from drone_detect.evaluation.plots import as_text, new_figure
from drone_detect.files import write_atomically

_FILE = "history.csv"
_CURVES = {
    "box_loss": "Box loss",
    "objectness_loss": "Objectness loss",
    "class_loss": "Class loss",
    "teacher_loss": "Teacher loss",
    "map50": "mAP50 (yolo protocol)",
    "map50_95": "mAP50:95 (yolo protocol)",
}


def write_history(folder: Path, rows: list[dict[str, float]]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, ["progress", "step", "epoch", "minutes", *_CURVES])
    writer.writeheader()
    writer.writerows(rows)
    write_atomically(folder / _FILE, text.getvalue().encode())


def plot_curves(runs: Sequence[Path], path: Path) -> None:
    """The curves of several runs, overlaid."""
    histories = {str(run): _read_history(run) for run in runs}
    keys = [
        key for key in _CURVES if any(key in row for rows in histories.values() for row in rows)
    ]
    figure, grid = new_figure(1, len(keys), (3.6 * len(keys), 4))
    for axes, key in zip(grid, keys, strict=True):
        for name, rows in histories.items():
            points = [row for row in rows if key in row]
            axes.plot(
                [row["epoch"] for row in points],
                [row[key] for row in points],
                ".-",
                markersize=3,
                label=as_text(name),
            )
        axes.set(title=_CURVES[key], xlabel="epoch")
        axes.grid(alpha=0.3)
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.savefig(path)


def _read_history(run: Path) -> list[dict[str, float]]:
    with naming(run / _FILE):
        try:
            rows = csv.DictReader((run / _FILE).read_text("utf-8-sig").splitlines())
            history = [
                {key: float(row[key]) for key in ("epoch", *filter(row.get, _CURVES))}
                for row in rows
            ]
        except (ValueError, KeyError, TypeError, csv.Error) as error:
            raise InputError(f"not a training history ({error!r})") from error
        if not history:
            raise InputError("it has no rows")
    return history
