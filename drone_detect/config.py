"""The one configuration behind the YAML file, the ROS parameters and the command line."""

import os
from datetime import datetime
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from drone_detect.detection.backends import SHIPPED, Device
from drone_detect.detection.model_info import MAX_INPUT_PX
from drone_detect.errors import InputError, naming
from drone_detect.files import read_yaml
from drone_detect.geo.earth import is_a_fix
from drone_detect.geo.pose import ErrorBudget
from drone_detect.zones.fences import FenceShapes

AUTOPILOT_FENCE = Path("autopilot")
SECRETS = ("source", "mqtt", "webhook", "webhook_secret")
_FILES = ("zones", "model", "camera", "terrain", "outbox", "tls_ca", "tls_certificate")
_BUDGET = ErrorBudget()


def _setting(default: Any, description: str, **limits: Any) -> Any:
    return Field(default=default, description=description, **limits)


class Config(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    model: str = _setting("auto", "`rgb`, `rgb-large`, `thermal`, `auto` or a model file.")
    threshold: float | None = _setting(
        None, "The lowest score reported. Unset, the model's own.", gt=0, lt=1
    )
    max_boxes: int = _setting(1000, "The most boxes reported for one frame.", ge=1, le=5000)
    input_px: int | None = _setting(
        None,
        "The long side at which the network sees a frame. Unset, the model's own.",
        ge=32,
        le=MAX_INPUT_PX,
    )
    thorough: bool | None = _setting(
        None,
        "Merge three looks at each frame, which takes over twice as long and makes `rgb-large` "
        "more accurate. Unset, only for `auto` on a GPU.",
    )
    device: Device = _setting(
        "auto", "`cpu`, `cuda`, or `auto` for a CUDA GPU if TensorRT or torch can use one."
    )
    threads: int | None = _setting(
        None, "CPU threads for a live patrol's network. Unset, one for each core.", ge=1, le=1024
    )

    source: SecretStr | None = _setting(
        None, "For the node: a stream URL or camera number, in place of a topic."
    )
    telemetry: str = _setting(
        "auto",
        "Where poses come from: `auto`, `none`, `mavros`, `px4`, `ardupilot`, a topic prefix, a "
        "MAVLink URL, or an .srt or .tlog file.",
    )
    camera: Path | None = _setting(None, "A ROS calibration file.")
    hfov_deg: float | None = _setting(
        None, "The picture's horizontal field of view, for want of a calibration.", gt=0, lt=170
    )
    camera_pitch_deg: float | None = _setting(
        None,
        "For a camera that reports no angles: its pitch, where -90 is straight down.",
        ge=-180,
        le=90,
    )
    camera_yaw_deg: float = _setting(0.0, "Its yaw, clockwise.", ge=-360, le=360)
    camera_roll_deg: float = _setting(0.0, "Its roll, right side down.", ge=-360, le=360)
    mount: Literal["fixed", "stabilised", "course", "compass"] = _setting(
        "fixed",
        "What those angles count from: the airframe (`fixed`), or the horizon and the nose "
        "(`stabilised`), the direction of travel (`course`) or north (`compass`).",
    )
    video_delay_s: float = _setting(
        0.0, "How long after its exposure a frame is stamped.", ge=-5, le=5
    )
    video_start: float | datetime | None = _setting(
        None,
        "For a video with a .tlog: its first frame's time, as seconds into the log or a date with "
        "its zone.",
    )
    pose_age_s: float = _setting(
        1.0, "The furthest in time that a report may be from a frame.", gt=0, le=10
    )
    ground_m: float = _setting(
        0.0, "The ground's height above the take-off point: -12 from a 12 m roof."
    )
    takeoff_altitude_m: float | None = _setting(
        None,
        "The take-off point's altitude as the telemetry counts it, if it gives no height above "
        "take-off.",
    )
    terrain: Path | None = _setting(None, "A GeoTIFF terrain model. Unset, the ground is level.")
    terrain_datum: Literal["takeoff", "amsl", "ellipsoid"] = _setting(
        "takeoff",
        "`takeoff` ties the terrain model to the take-off point. `amsl` or `ellipsoid` says that "
        "it shares the telemetry's altitude.",
    )
    takeoff: str | None = _setting(
        None, "`latitude, longitude` of the take-off point, if the telemetry lacks it."
    )
    position_error_m: float = _setting(
        _BUDGET.position_m,
        "The standard deviation of the aircraft's position, along each axis.",
        ge=0,
    )
    height_error_m: float = _setting(
        _BUDGET.height_m,
        "That of its height above the ground, the ground's unevenness included.",
        ge=0,
    )
    tilt_error_deg: float = _setting(_BUDGET.tilt_deg, "That of the camera's pitch and roll.", ge=0)
    heading_error_deg: float = _setting(_BUDGET.heading_deg, "That of its heading.", ge=0)

    zones: Path | None = _setting(
        None, "A file of zones, or `autopilot` for its fence. Unset, the whole view is the zone."
    )
    fence_shapes: FenceShapes | None = _setting(
        None,
        "Which shapes of a fence with both kinds to watch: `inclusion`, `exclusion`, or the "
        "ground `between` them.",
    )
    confirm_frames: int = _setting(3, "Sightings in a stream before an object alerts.", ge=1)
    lost_s: float = _setting(5.0, "Seconds unseen before a track, and its alert, ends.", gt=0)
    exit_s: float = _setting(3.0, "Seconds outside a zone before an alert ends.", ge=0)
    blind_s: float = _setting(
        3.0, "Seconds with no usable live frame, or no pose, before a `blind` alert.", gt=0
    )
    memory_s: float = _setting(
        60.0, "Seconds for which a located object is remembered while out of view.", ge=0
    )
    parked_s: float = _setting(1800.0, "The same for a parked vehicle.", ge=0)

    record_video: bool = _setting(False, "Write annotated.mp4.")
    record_bag: bool = _setting(False, "Write a ROS 2 bag of detections and alerts.")
    quota_gb: float = _setting(
        10.0, "The most that a live run's folder may hold. Alerts are kept regardless.", gt=0
    )

    name: str = _setting(
        "drone", "This aircraft's name in outward alerts.", pattern=r"^[\w.-]{1,40}$"
    )
    mqtt: SecretStr | None = _setting(None, "`mqtt[s]://[user:password@]host[:port][/topic]`.")
    webhook: SecretStr | None = _setting(None, "An `http[s]://` URL to which alerts are posted.")
    webhook_secret: SecretStr | None = _setting(
        None, "The key that signs them: `whsec_` and base64, or any text."
    )
    cot: str | None = _setting(
        None, "`udp://`, `tcp://` or `tls://host:port`, for Cursor-on-Target."
    )
    tls_ca: Path | None = _setting(
        None, "A PEM file of the authority that signed the receivers' certificates."
    )
    tls_certificate: Path | None = _setting(None, "A PEM file with our own certificate and key.")
    outbox: Path | None = _setting(
        None,
        "The file where undelivered alerts wait. Unset, `drone_detect/outbox.db` in the ROS home.",
    )
    heartbeat_s: float = _setting(10.0, "Seconds between heartbeats to each receiver.", ge=0.1)
    autopilot: str | None = _setting(
        None, "A MAVLink URL for text, commands and the fence, when poses come another way."
    )
    status_text: bool = _setting(
        True, "Tell the pilot's ground station, when MAVLink or MAVROS is named."
    )
    point_gimbal: bool = _setting(False, "Point the gimbal at an intruder.")
    pause_mission: bool = _setting(False, "Pause a running mission when an intruder is found.")

    @property
    def error_budget(self) -> ErrorBudget:
        return ErrorBudget(
            self.position_error_m, self.height_error_m, self.tilt_error_deg, self.heading_error_deg
        )

    @property
    def takeoff_lat_lon(self) -> tuple[float, float] | None:
        return _lat_lon(self.takeoff) if self.takeoff else None

    @field_validator("*", mode="before")
    @classmethod
    def _as_meant(cls, value: object, info: ValidationInfo) -> object:
        field = cls.model_fields[str(info.field_name)]
        if isinstance(value, bool) and field.annotation not in (bool, bool | None):
            # YAML reads `yes` as true, which would pass for the number 1.
            raise ValueError("this setting is not a yes or no")
        return (
            str(value)
            if isinstance(value, int) and info.field_name in (*SECRETS, "name")
            else value
        )

    @field_validator("takeoff")
    @classmethod
    def _is_a_place(cls, value: str | None) -> str | None:
        if value and not is_a_fix(*_lat_lon(value)):
            raise ValueError("not a latitude and a longitude")
        return value

    @field_validator("video_start")
    @classmethod
    def _has_a_zone(cls, value: float | datetime | None) -> float | datetime | None:
        if isinstance(value, datetime) and value.tzinfo is None:
            raise ValueError("a date needs its time zone, as in 2027-01-02T09:30:00+01:00")
        return value


def _lat_lon(text: str) -> tuple[float, float]:
    if len(parts := text.replace(",", " ").split()) != 2:
        raise ValueError("not a latitude and a longitude")
    return float(parts[0]), float(parts[1])


def load_config(file: Path | None = None, /, **overrides: Any) -> Config:
    """The file's settings, then secrets from the environment, then the overrides that are given.

    A path in the file counts from the file's own folder.
    """
    variables = {key: os.environ.get(f"DRONE_DETECT_{key.upper()}") for key in SECRETS}
    settings = {}
    if file is not None:
        settings = read_yaml(file.expanduser())
        for key, value in settings.items():
            if isinstance(value, str) and _names_a_file(key, value):
                settings[key] = str(file.expanduser().parent / Path(value).expanduser())
        with naming(file):
            _validated(settings)
    for layer in (variables, overrides):
        settings |= {key: value for key, value in layer.items() if value not in (None, "")}
    return _validated(settings)


def _names_a_file(key: str, value: str) -> bool:
    if key == "telemetry":
        return value.lower().endswith((".srt", ".tlog"))
    return key in _FILES and value not in ("auto", str(AUTOPILOT_FENCE), *SHIPPED)


def _validated(settings: dict[str, Any]) -> Config:
    try:
        return Config.model_validate(settings)
    except ValidationError as error:
        first = error.errors()[0]
        key = str(first["loc"][0])
        if key not in Config.model_fields:
            meant = get_close_matches(key[:40], Config.model_fields, 1)
            hint = f"did you mean {meant[0]!r}?" if meant else "config/patrol.yaml lists them"
            raise InputError(f"unknown setting {key!r}; {hint}") from None
        given = "" if key in SECRETS else f" (it is {repr(first['input'])[:60]})"
        raise InputError(f"{key}: {first['msg']}{given}") from None
