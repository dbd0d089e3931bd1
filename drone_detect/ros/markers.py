"""Detections for a 3D view."""

from geometry_msgs.msg import Point
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from drone_detect.outputs.drawing import colour_bgr
from drone_detect.patrol import Step


def box_markers(header: Header, step: Step) -> MarkerArray:
    """Each box's outline, 1 m in front of the camera's optical frame. It needs a calibration."""
    lines = Marker(header=header, ns="detections", type=Marker.LINE_LIST)
    lines.scale.x = 0.002
    if camera := step.frame.intrinsics:
        corners = (step.detections.boxes_xyxy.reshape(-1, 2, 2) - (camera.cx, camera.cy)) / (
            camera.fx,
            camera.fy,
        )
        for ((left, top), (right, bottom)), group in zip(
            corners.tolist(), step.detections.groups, strict=True
        ):
            ring = [
                Point(x=x, y=y, z=1.0)
                for x, y in ((left, top), (right, top), (right, bottom), (left, bottom))
            ]
            blue, green, red = (level / 255 for level in colour_bgr(group))
            lines.points += [ring[index] for index in (0, 1, 1, 2, 2, 3, 3, 0)]
            lines.colors += [ColorRGBA(r=red, g=green, b=blue, a=1.0)] * 8
    lines.action = Marker.ADD if lines.points else Marker.DELETE
    return MarkerArray(markers=[lines])
