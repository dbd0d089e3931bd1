"""The one configuration behind the YAML file, the ROS parameters and the command line."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from drone_detect.detection.backends import SHIPPED, Device
from drone_detect.detection.model_info import MAX_INPUT_PX
from drone_detect.errors import InputError, naming
from drone_detect.files import read_yaml


class Config(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    model: str = Field(default="auto", description="`rgb`, `thermal`, `auto` or a model file.")
    threshold: float | None = Field(
        default=None, gt=0, lt=1, description="The lowest score reported. Unset, the model's own."
    )
    max_boxes: int = Field(
        default=1000, ge=1, le=5000, description="The most boxes reported for one frame."
    )
    input_px: int | None = Field(
        default=None,
        ge=32,
        le=MAX_INPUT_PX,
        description="The long side at which the network sees a frame. Unset, the model's own.",
    )
    device: Device = Field(
        default="auto", description="`cpu`, `cuda`, or `auto` for a CUDA GPU if torch can use one."
    )
    zones: Path | None = Field(
        default=None, description="A GeoJSON file of zones. Unset, the whole view is the zone."
    )
    confirm_frames: int = Field(
        default=3, ge=1, description="Sightings in a stream before an object alerts."
    )
    lost_s: float = Field(
        default=5.0, gt=0, description="Seconds unseen before a track, and its alert, ends."
    )
    exit_s: float = Field(
        default=3.0, ge=0, description="Seconds outside a zone before an alert ends."
    )
    blind_s: float = Field(
        default=3.0, gt=0, description="Seconds with no usable live frame before a `blind` alert."
    )

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_booleans(cls, value: object) -> object:
        if isinstance(value, bool):  # YAML reads `yes` as true, which would pass for the number 1
            raise ValueError("this setting is not a yes or no")
        return value


def load_config(file: Path | None = None, /, **overrides: Any) -> Config:
    """The file's settings, then those overrides that are not None.

    A path in the file counts from the file's own folder.
    """
    settings = {}
    if file is not None:
        settings = read_yaml(file.expanduser())
        for key in ("zones", "model"):
            if isinstance(value := settings.get(key), str) and value not in ("auto", *SHIPPED):
                settings[key] = str(file.expanduser().parent / Path(value).expanduser())
        with naming(file):
            _validated(settings)
    return _validated(
        settings | {key: value for key, value in overrides.items() if value is not None}
    )


def _validated(settings: dict[str, Any]) -> Config:
    try:
        return Config.model_validate(settings)
    except ValidationError as error:
        first = error.errors()[0]
        key = first["loc"][0]
        if key not in Config.model_fields:
            raise InputError(
                f"unknown setting {key!r}; there are {', '.join(Config.model_fields)}"
            ) from error
        raise InputError(f"{key}: {first['msg']} (it is {repr(first['input'])[:60]})") from error
