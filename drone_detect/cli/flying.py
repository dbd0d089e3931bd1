"""The commands that run a patrol, and review one."""

from pathlib import Path
from typing import Annotated

import typer

from drone_detect.cli.options import Thorough
from drone_detect.errors import InputError

_Config = Annotated[Path | None, typer.Option(help="A YAML file of settings.")]
_Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Any setting. It may be repeated."),
]


def run(
    source: Annotated[
        str,
        typer.Argument(
            help="An image, a video, a bag, a folder of any of those, a stream URL, a camera "
            "number, or an earlier run's detections.jsonl."
        ),
    ],
    out: Annotated[
        Path, typer.Option(help="The folder for records. An earlier run is never overwritten.")
    ],
    config: _Config = None,
    model: Annotated[
        str | None,
        typer.Option(help="rgb, rgb-large, thermal, auto (the default) or a model file."),
    ] = None,
    threshold: Annotated[float | None, typer.Option(help="The lowest score reported.")] = None,
    thorough: Thorough = None,
    zones: Annotated[
        Path | None, typer.Option(help="GeoJSON, KML, KMZ, a .plan or a fence file.")
    ] = None,
    telemetry: Annotated[
        str | None, typer.Option(help="An .srt or .tlog file, or for a stream, a MAVLink URL.")
    ] = None,
    camera: Annotated[Path | None, typer.Option(help="A ROS calibration file.")] = None,
    topic: Annotated[
        str | None, typer.Option(help="The camera's topic, in a bag with several.")
    ] = None,
    video: Annotated[bool, typer.Option("--video", help="Write annotated.mp4.")] = False,
    bag: Annotated[bool, typer.Option("--bag", help="Write a ROS 2 bag of the results.")] = False,
    settings: _Set = None,
) -> None:
    """Detect, track, locate and alert, on a recording or a live stream."""
    from drone_detect.cli import running
    from drone_detect.config import load_config

    options = {"model": model, "threshold": threshold, "zones": zones, "telemetry": telemetry}
    options |= {"camera": camera, "record_video": video or None, "record_bag": bag or None}
    options |= {"thorough": thorough}
    given = _parsed(settings) | {key: value for key, value in options.items() if value is not None}
    running.run_source(source, out, load_config(config, **given), topic)


def demo(
    out: Annotated[
        Path | None, typer.Option(help="The folder for records; by default ./demo.")
    ] = None,
) -> None:
    """Run the real thermal model and pipeline on a short simulated flight."""
    from drone_detect.cli.simulating import run_simulated
    from drone_detect.config import Config
    from drone_detect.outputs.recorder import unused_folder
    from drone_detect.simulator.plans import demo_flight

    run_simulated(demo_flight(), out or unused_folder(Path("demo")), Config())


def simulate(
    zones: Annotated[Path, typer.Argument(help="A file of zones on the ground.")],
    out: Annotated[Path, typer.Option(help="The folder for records.")],
    data: Annotated[
        Path | None, typer.Option(help="A labelled data set, to fly over one of its photos.")
    ] = None,
    photo: Annotated[
        str | None, typer.Option(help="That photo's name; by default the first.")
    ] = None,
    config: _Config = None,
    video: Annotated[bool, typer.Option("--video", help="Write annotated.mp4.")] = False,
    settings: _Set = None,
) -> None:
    """Try zones before flying: a simulated walker enters each of the first few."""
    from drone_detect.cli.simulating import run_simulated
    from drone_detect.config import load_config
    from drone_detect.simulator.plans import find_photo, zone_flight
    from drone_detect.zones import read_zones

    if photo and not data:
        raise InputError("--photo needs --data, the data set that labels it")
    chosen = load_config(
        config, **_parsed(settings) | {"zones": zones, "record_video": video or None}
    )
    flight = zone_flight(
        read_zones(zones, chosen.fence_shapes), find_photo(data, photo) if data else None
    )
    run_simulated(flight, out, chosen)


def report(folder: Annotated[Path, typer.Argument(help="A run's folder.")]) -> None:
    """Make a run's report and alert tables again, as after a power cut."""
    from drone_detect.report import REPORT_FILE, write_reports

    try:
        write_reports(folder)
    except (LookupError, TypeError) as error:
        raise InputError(
            f"{folder} holds a record that drone-detect did not write: {error!r}"
        ) from error
    print(folder / REPORT_FILE)


def _parsed(settings: list[str] | None) -> dict[str, object]:
    pairs = [setting.partition("=") for setting in settings or ()]
    if not all(equals for _, equals, _ in pairs):
        raise InputError("--set takes KEY=VALUE")
    return {key.strip(): value.strip() for key, _, value in pairs}
