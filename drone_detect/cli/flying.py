"""The commands that run a patrol."""

import logging
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from drone_detect.cli.tally import Tally
from drone_detect.errors import InputError
from drone_detect.frame import Frame

log = logging.getLogger(__name__)


def run(
    source: Annotated[Path, typer.Argument(help="An image, a folder of images, or a video.")],
    out: Annotated[
        Path, typer.Option(help="The folder for records. An earlier run is never overwritten.")
    ],
    config: Annotated[Path | None, typer.Option(help="A YAML file of settings.")] = None,
    model: Annotated[
        str | None, typer.Option(help="rgb, thermal, auto (the default) or a model file.")
    ] = None,
    threshold: Annotated[float | None, typer.Option(help="The lowest score reported.")] = None,
    zones: Annotated[
        Path | None, typer.Option(help="A GeoJSON file of zones in the picture.")
    ] = None,
) -> None:
    """Detect, track and alert on pictures or a video."""
    from drone_detect.config import load_config
    from drone_detect.outputs.recorder import Recorder
    from drone_detect.pipeline import Pipeline
    from drone_detect.sources import read_frames

    pipeline = Pipeline(load_config(config, model=model, threshold=threshold, zones=zones))
    tally = Tally()

    def readable() -> Iterator[Frame]:
        for item in read_frames(source):
            if isinstance(item, Frame):
                yield item
            else:
                log.warning("%s", item)
                tally.unreadable += 1

    frames = readable()
    if (first := next(frames, None)) is None:  # before the folder is made, so that it stays free
        raise InputError(f"{source} holds no picture that can be read")
    for step in pipeline.replay(chain([first], frames), Recorder(out)):
        tally.add(step)
    print(tally.summary(out))


def demo(
    out: Annotated[
        Path | None, typer.Option(help="The folder for records; by default ./demo.")
    ] = None,
) -> None:
    """Run the real thermal model and pipeline on a short simulated flight."""
    from drone_detect.config import Config
    from drone_detect.outputs.drawing import annotate, to_jpeg
    from drone_detect.outputs.recorder import Recorder, unused_folder
    from drone_detect.pipeline import Pipeline
    from drone_detect.simulator.flight import Flight

    flight, pipeline, tally = Flight(), Pipeline(Config()), Tally()
    out = out or unused_folder(Path("demo"))
    recorder = Recorder(out)
    print(
        f"This flight is simulated: {flight.duration_s:.0f} s of rendered thermal video, passing "
        f"{flight.count('person')} people and {flight.count('vehicle')} cars.\n"
        "The model and the pipeline are real."
    )
    steps = pipeline.replay(flight.frames(), recorder)
    busiest = next(steps)
    for step in chain([busiest], steps):
        tally.add(step)
        busiest = max(busiest, step, key=lambda candidate: (candidate.track_ids > 0).sum())
        for alert in step.alerts:
            if alert.event == "start":
                print(f"{alert.time_s:5.1f} s  alert: {alert.summary()}")
    (out / "demo.jpg").write_bytes(to_jpeg(annotate(busiest, [])))
    print(tally.summary(out))
    print(f"See {out / 'demo.jpg'} for one frame with its boxes.")
