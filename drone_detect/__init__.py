"""Find people and vehicles in a drone's camera stream, and alert when they enter a zone."""

from drone_detect.detection.detections import Detections
from drone_detect.detection.detector import Detector
from drone_detect.errors import InputError

__all__ = ["Detections", "Detector", "InputError"]
