"""The camera's topics, subscribed to with whatever type and reliability their publishers use."""

import logging
from collections.abc import Callable
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy, qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

log = logging.getLogger(__name__)

_TYPES = {"sensor_msgs/msg/Image": Image, "sensor_msgs/msg/CompressedImage": CompressedImage}
_LOOK_EVERY_S = 0.1


class Camera:
    """Best effort loses large frames, and a reliable subscriber hears no best-effort publisher."""

    def __init__(self, node: Node, on_image: Callable[[Any], None]) -> None:
        self.topic = node.resolve_topic_name("image")
        self.info: CameraInfo | None = None
        self.silence_reason = f"nothing publishes {self.topic}"
        self._node, self._on_image = node, on_image
        self._offer: tuple[str, str, bool] | None = None
        self._subscription: Any = None
        info_topic = node.resolve_topic_name("camera_info")
        if info_topic == node.resolve_topic_name("camera_info", only_expand=True):
            # Not remapped, so by convention it stands beside the image.
            info_topic = self.topic.removesuffix("/compressed").rpartition("/")[0] + "/camera_info"
        self._info_subscription = node.create_subscription(
            CameraInfo, info_topic, self._on_info, qos_profile_sensor_data
        )
        self._timer = node.create_timer(
            _LOOK_EVERY_S, self._follow_publishers, clock=Clock(clock_type=ClockType.STEADY_TIME)
        )

    def close(self) -> None:
        self._node.destroy_timer(self._timer)
        self._node.destroy_subscription(self._info_subscription)
        self._node.destroy_subscription(self._subscription)

    def _on_info(self, info: CameraInfo) -> None:
        self.info = info

    def _follow_publishers(self) -> None:
        offer = self._current_offer()
        if offer is None or offer == self._offer:
            return
        topic, type_name, reliable = self._offer = offer
        self._node.destroy_subscription(self._subscription)
        reliability = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        qos = QoSProfile(depth=1, reliability=reliability)
        self._subscription = self._node.create_subscription(
            _TYPES[type_name], topic, self._on_image, qos
        )
        log.info(
            "Reading %s as %s, %s", topic, type_name, "reliable" if reliable else "best effort"
        )

    def _current_offer(self) -> tuple[str, str, bool] | None:
        """The topic, its type, and whether all of its publishers are reliable."""
        reason = f"nothing publishes {self.topic}"
        for topic in (self.topic, f"{self.topic}/compressed"):
            publishers = self._node.get_publishers_info_by_topic(topic)
            if usable := [publisher for publisher in publishers if publisher.topic_type in _TYPES]:
                self.silence_reason = f"no frames arrive on {topic}"
                policies = {publisher.qos_profile.reliability for publisher in usable}
                return (
                    topic,
                    max(publisher.topic_type for publisher in usable),
                    policies == {ReliabilityPolicy.RELIABLE},
                )
            if publishers:
                reason = f"{topic} carries {publishers[0].topic_type}, not images"
        self.silence_reason = reason
        return None
