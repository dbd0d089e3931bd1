"""The `drone-detect` command. Each command imports what it needs only when it runs."""

import logging
import os
import sys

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
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], prog_name="drone-detect", standalone_mode=False))
    except (InputError, OSError, FloatingPointError) as error:
        message = one_line(error)
    except typer.TyperException as error:
        message = " ".join(error.format_message().split())
    except ModuleNotFoundError as error:
        if str(error.name).partition(".")[0] not in _TRAINING_MODULES:
            raise
        message = (
            f"this command needs {error.name}; install the 'train' extra: pip install '.[train]'"
        )
    print(f"drone-detect: {message}", file=sys.stderr)
    sys.exit(2)
