"""Zones from GeoJSON whose coordinates are places in the picture."""

from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

import shapely
import shapely.geometry
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from drone_detect.errors import InputError, naming
from drone_detect.files import read_json
from drone_detect.zones.zone import Zone

MAX_FILE_BYTES = 16 << 20
MAX_ZONES = 1000
_RULES_NOT_SUPPORTED = ("loiter_s", "crowd", "moving_only")


class _Properties(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    units: Literal["pixels", "fraction"]
    name: str | None = Field(None, max_length=200, pattern=r"^\P{Cc}*$")  # no control characters
    classes: str | list[str] | None = Field(None, min_length=1)
    ignore: bool | None = None


def read_zones(path: Path) -> list[Zone]:
    document = read_json(path.expanduser(), MAX_FILE_BYTES)
    with naming(path):
        features = document.get("features", [document]) if isinstance(document, dict) else None
        if not isinstance(features, list) or not 0 < len(features) <= MAX_ZONES:
            raise InputError(
                f"expected a GeoJSON Feature, or a FeatureCollection of 1 to {MAX_ZONES}"
            )
        zones: dict[str, Zone] = {}
        for number, feature in enumerate(features, 1):
            with naming(f"feature {number}"):
                zone = _read_feature(feature, f"zone {number}")
                if zones.setdefault(zone.name, zone) is not zone:
                    raise InputError(f"the name {zone.name!r} is used twice")
    return list(zones.values())


def _read_feature(feature: Any, default_name: str) -> Zone:
    try:
        shape = shapely.geometry.shape(feature["geometry"])
        properties = _read_properties(feature.get("properties") or {})
    except InputError:
        raise
    except (
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        shapely.errors.ShapelyError,
    ) as error:
        raise InputError(f"not a GeoJSON Feature with a polygon ({error!r})") from error
    if shape.geom_type not in ("Polygon", "MultiPolygon") or shape.is_empty:
        raise InputError(
            f"a zone is a Polygon or MultiPolygon with corners, not this {shape.geom_type}"
        )
    if not shape.is_valid:
        raise InputError(f"the polygon is not valid: {shapely.is_valid_reason(shape)}")
    if properties.units == "fraction" and max(map(abs, shape.bounds)) > 2:
        raise InputError(
            "its units are 'fraction', from 0 to 1, but its coordinates look like pixels"
        )
    if properties.units == "pixels" and max(map(abs, shape.bounds)) <= 2:
        raise InputError("its units are 'pixels', but its coordinates look like fractions")
    shapely.prepare(shape)
    # Map editors hold every property as text, so "person, car" is a list too.
    names = (
        properties.classes.split(",") if isinstance(properties.classes, str) else properties.classes
    )
    classes = None if names is None else frozenset(name.strip().lower() for name in names)
    return Zone(
        properties.name or default_name, shape, properties.units, classes, bool(properties.ignore)
    )


def _read_properties(properties: dict[str, Any]) -> _Properties:
    """Map editors add keys of their own, so only a near miss of one of ours is a mistake."""
    for key in sorted(properties.keys() - _Properties.model_fields.keys()):
        if key in _RULES_NOT_SUPPORTED:
            raise InputError(f"the rule {key!r} is not supported")
        if meant := get_close_matches(key.lower(), _Properties.model_fields, 1, 0.8):
            raise InputError(f"unknown property {key!r}; did you mean {meant[0]!r}?")
    if "units" not in properties:
        raise InputError(
            "set the property 'units' to 'pixels' or 'fraction': zones are drawn in the picture, "
            "and zones in longitude and latitude are not supported"
        )
    try:
        return _Properties.model_validate(properties)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{first['loc'][0]}: {first['msg']}") from error
