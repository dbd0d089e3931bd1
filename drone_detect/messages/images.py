"""sensor_msgs Image, CompressedImage and CameraInfo, from any object with their fields."""

import math
from typing import Any

import cv2
import numpy as np

from drone_detect.errors import InputError
from drone_detect.frame import Frame, Intrinsics
from drone_detect.pictures import check_size, decode_picture, to_bgr8

# OpenCV names a Bayer pattern by its second row, from the second column.
_BAYER = {
    "rggb": cv2.COLOR_BayerBG2BGR,
    "bggr": cv2.COLOR_BayerRG2BGR,
    "gbrg": cv2.COLOR_BayerGR2BGR,
    "grbg": cv2.COLOR_BayerGB2BGR,
}
_PLANAR = {"nv12": cv2.COLOR_YUV2BGR_NV12, "nv21": cv2.COLOR_YUV2BGR_NV21}
_PACKED_YUV = {
    **dict.fromkeys(["yuv422", "uyvy"], cv2.COLOR_YUV2BGR_UYVY),
    **dict.fromkeys(["yuv422_yuy2", "yuyv"], cv2.COLOR_YUV2BGR_YUYV),
}
_DIRECT = {
    "mono": (1, None),
    "bgr": (3, None),
    "bgra": (4, None),
    "rgb": (3, cv2.COLOR_RGB2BGR),
    "rgba": (4, cv2.COLOR_RGBA2BGR),
    **{f"bayer_{pattern}": (1, conversion) for pattern, conversion in _BAYER.items()},
}
# Each encoding's bits, channels, and conversion to what `to_bgr8` takes.
ENCODINGS: dict[str, tuple[int, int, int | None]] = {
    **{f"{name}{bits}": (bits, *layout) for name, layout in _DIRECT.items() for bits in (8, 16)},
    **{f"{bits}uc{channels}": (bits, channels, None) for bits in (8, 16) for channels in (1, 3, 4)},
    **{name: (8, 2, conversion) for name, conversion in _PACKED_YUV.items()},
    **{name: (8, 1, conversion) for name, conversion in _PLANAR.items()},
}


def to_frame(message: Any, camera_info: Any = None, live: bool = False) -> Frame:
    """Decode an Image or a CompressedImage."""
    image = _decode_raw(message) if hasattr(message, "encoding") else _decode_compressed(message)
    stamp = message.header.stamp
    intrinsics = _intrinsics(camera_info, image.shape[1], image.shape[0]) if camera_info else None
    return Frame(image, stamp.sec + stamp.nanosec / 1e9, live=live, intrinsics=intrinsics)


def _decode_raw(message: Any) -> np.ndarray:
    encoding, width, height, step = (
        message.encoding.lower(),
        message.width,
        message.height,
        message.step,
    )
    if encoding not in ENCODINGS:
        raise InputError(f"unknown encoding {message.encoding[:40]!r}")
    check_size(width, height)
    bits, channels, conversion = ENCODINGS[encoding]
    planar = encoding in _PLANAR
    if ((planar or encoding in _PACKED_YUV) and width % 2) or (planar and height % 2):
        raise InputError(f"{encoding} cannot be {width}x{height}: it stores pixels in pairs")
    rows, row_bytes = height * 3 // 2 if planar else height, width * channels * bits // 8
    if step < row_bytes:
        raise InputError(
            f"step is {step}, but a row of {width} {encoding} pixels takes {row_bytes} bytes"
        )
    if len(message.data) < rows * step:
        raise InputError(
            f"the data has {len(message.data)} bytes, but {rows} rows of {step} take {rows * step}"
        )

    pixels = np.frombuffer(message.data, np.uint8, rows * step).reshape(rows, step)[:, :row_bytes]
    if bits == 16:
        pixels = np.ascontiguousarray(pixels).view(">u2" if message.is_bigendian else "<u2")
        pixels = pixels.astype(np.uint16, copy=False)
    pixels = pixels.reshape(rows, width, channels)
    return to_bgr8(pixels if conversion is None else cv2.cvtColor(pixels, conversion))


def _decode_compressed(message: Any) -> np.ndarray:
    """`format` is empty, a codec, or like "rgb8; jpeg compressed bgr8" (stored as the last)."""
    if "compressedDepth" in message.format:
        raise InputError("compressedDepth holds distances, not a picture")
    original, _, stored = message.format.partition("; ")
    image = decode_picture(bytes(message.data))
    if (
        original.startswith("bayer_")
        and original.endswith("8")
        and not stored.endswith(("bgr8", "rgb8"))
    ):
        return cv2.cvtColor(image[..., 0], _BAYER.get(original[6:10], cv2.COLOR_GRAY2BGR))
    return cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if stored.endswith(("rgb8", "rgb16")) else image


def _intrinsics(info: Any, width: int, height: int) -> Intrinsics | None:
    """None unless the camera is calibrated, and for a whole picture of this shape."""
    fx, _, cx, _, fy, cy = map(float, info.k[:6])
    if not (fx > 0 and fy > 0 and math.isfinite(fx + fy + cx + cy) and info.width and info.height):
        return None
    if info.roi.width not in (0, info.width) or info.roi.height not in (0, info.height):
        return None
    scale = width / info.width
    return (
        Intrinsics(fx * scale, fy * scale, cx * scale, cy * scale)
        if abs(info.height * scale - height) <= 1
        else None
    )
