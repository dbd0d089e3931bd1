"""The `drone-detect` command. Each command imports what it needs only when it runs."""

import logging
import os
import sys
from typing import Any

import cv2
import typer

from drone_detect.cli import flying, making, scoring
from drone_detect.errors import InputError, one_line

_TRAINING_MODULES = {
    "torch",
    "timm",
    "safetensors",
    "onnx",
    "onnxscript",
    "onnxruntime",
    "nncf",
    "matplotlib",
}
# click's UsageError, which older typers take from click and newer ones hold themselves.
_UsageError: Any = typer.BadParameter.__base__

app = typer.Typer(
    help="Find people and vehicles in drone pictures, and alert when they enter a zone.",
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(flying.demo)
app.command()(flying.run)
app.command()(making.train)
app.command("eval")(scoring.evaluate)
app.command()(scoring.compare)
app.command()(making.export)
app.command()(making.models)


def main() -> None:
    log = logging.getLogger("drone_detect")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # The decoders' own complaints name no file; ours do.
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    getattr(cv2.utils, "logging", cv2).setLogLevel(0)  # OpenCV 5 moved it
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], prog_name="drone-detect", standalone_mode=False))
    except (InputError, OSError, FloatingPointError) as error:
        message = one_line(error)
    except _UsageError as error:
        message = " ".join(error.format_message().split())
    except ModuleNotFoundError as error:
        if str(error.name).partition(".")[0] not in _TRAINING_MODULES:
            raise
        message = (
            f"this command needs {error.name}; install the 'train' extra: pip install '.[train]'"
        )
    print(f"drone-detect: {message}", file=sys.stderr)
    sys.exit(2)
