import numpy as np
import pytest
from helpers import CLASSES, detections
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("vision_msgs", reason="ROS tests need the ROS wheels: use test/run")

from rclpy.serialization import deserialize_message
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesisWithPose

from drone_detect.messages.detections import pack_detections

FRAME_IDS = st.text("cam_/0é", max_size=12)
OBJECTS = st.tuples(st.sampled_from(CLASSES), st.integers(0, 10**9), st.integers(0, 4000))


@given(FRAME_IDS, st.integers(-(2**31), 2**31 - 1), st.lists(OBJECTS, max_size=6))
def test_packed_bytes_read_back_as_the_message_that_rclpy_builds(frame_id, seconds, objects):
    expected = Detection2DArray()
    header = expected.header
    header.frame_id, header.stamp.sec, header.stamp.nanosec = frame_id, seconds, 999_999_999
    for label, track, left in objects:
        box = Detection2D(header=header, id=str(track or ""), results=[ObjectHypothesisWithPose()])
        box.results[0].hypothesis.class_id, box.results[0].hypothesis.score = (
            label,
            float(np.float32(0.8)),
        )
        box.bbox.center.position.x, box.bbox.center.position.y = left + 2.5, 14.0
        box.bbox.size_x, box.bbox.size_y = 5.0, 8.0
        expected.detections.append(box)
    found = detections(
        [[left, 10, left + 5, 18] for _, _, left in objects], [label for label, _, _ in objects]
    )
    packed = pack_detections(header, found, np.array([track for _, track, _ in objects], np.int64))
    assert type(packed) is bytes
    assert deserialize_message(packed, Detection2DArray) == expected
