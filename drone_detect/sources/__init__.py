"""Frames from image files and video."""

from collections.abc import Iterator
from pathlib import Path

from drone_detect.errors import InputError
from drone_detect.frame import Frame
from drone_detect.sources.images import IMAGE_SUFFIXES, list_images, read_photo
from drone_detect.sources.video import read_video


def read_frames(source: Path) -> Iterator[Frame | InputError]:
    """The frames of an image, a folder of images or a video.

    A source that cannot be opened raises. A bad part of a good source is yielded as its error.
    """
    if not source.exists():
        raise InputError(f"{source} does not exist")
    if source.is_dir():
        for path in list_images(source):
            try:
                yield read_photo(path)
            except InputError as error:
                yield error
    elif source.suffix.lower() in IMAGE_SUFFIXES:
        yield read_photo(source)
    else:
        yield from read_video(source)
