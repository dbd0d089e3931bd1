"""A live patrol's link to ROS: the camera in, and everything that is published."""

import logging
import math
from collections.abc import Callable
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CompressedImage, NavSatFix, NavSatStatus
from std_msgs.msg import Header
from vision_msgs.msg import Detection2DArray
from visualization_msgs.msg import MarkerArray

from drone_detect.frame import Frame
from drone_detect.messages.detections import pack_detections
from drone_detect.messages.images import to_frame
from drone_detect.outputs.drawing import annotate, to_jpeg
from drone_detect.patrol import Alert, Step
from drone_detect.ros.camera import Camera
from drone_detect.ros.markers import box_markers
from drone_detect.ros.statuses import alert_status
from drone_detect.zones.zone import Zone

log = logging.getLogger(__name__)


class Topics:
    def __init__(self, node: Node, zones: list[Zone], on_image: Callable[[Any], None]) -> None:
        self._node, self._zones = node, zones
        self._detections = node.create_publisher(Detection2DArray, "detections", 10)
        kept = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._alerts = node.create_publisher(DiagnosticArray, "alerts", kept)
        self._fixes = node.create_publisher(NavSatFix, "alerts/fix", 100)
        self._markers = node.create_publisher(MarkerArray, "markers", 1)
        self._annotated = node.create_publisher(CompressedImage, "annotated/compressed", 1)
        self.camera = Camera(node, on_image)

    def close(self) -> None:
        self.camera.close()
        for publisher in (
            self._detections,
            self._alerts,
            self._fixes,
            self._markers,
            self._annotated,
        ):
            self._node.destroy_publisher(publisher)

    def decode(self, message: Any) -> Frame:
        return to_frame(message, self.camera.info, live=True)

    def on_step(self, message: Any, step: Step) -> None:
        self._detections.publish(pack_detections(message.header, step.detections, step.track_ids))
        if self._markers.get_subscription_count():
            self._markers.publish(box_markers(message.header, step))
        if self._annotated.get_subscription_count():
            picture = CompressedImage(header=message.header, format="bgr8; jpeg compressed bgr8")
            picture.data.frombytes(to_jpeg(annotate(step, self._zones)))
            self._annotated.publish(picture)

    def on_alerts(self, alerts: list[Alert]) -> None:
        header, name = (
            Header(stamp=self._node.get_clock().now().to_msg()),
            self._node.get_fully_qualified_name(),
        )
        self._alerts.publish(
            DiagnosticArray(header=header, status=[alert_status(alert, name) for alert in alerts])
        )
        for alert in alerts:
            if alert.rule == "blind":
                log.warning(alert.summary())
            elif alert.event == "start" and self._fixes.get_subscription_count():
                # An alert in a zone of the picture has no place on the ground.
                unknown = dict.fromkeys(["latitude", "longitude", "altitude"], math.nan)
                self._fixes.publish(
                    NavSatFix(
                        header=header,
                        status=NavSatStatus(status=NavSatStatus.STATUS_NO_FIX),
                        **unknown,
                    )
                )

    def silence_reason(self) -> str:
        return self.camera.silence_reason

    def now_s(self) -> float:
        return float(self._node.get_clock().now().nanoseconds / 1e9)
