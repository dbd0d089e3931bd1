"""Keeps our libraries from reporting to their makers."""

import os
import sys


def silence_telemetry() -> None:
    """Call before importing openvino, nncf or timm."""
    # OpenVINO and NNCF use silent stubs when this package cannot be imported.
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
