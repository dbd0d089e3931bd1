"""From detections to tracks and alerts. Nothing here owns a clock, socket or thread."""

from drone_detect.patrol.alerts import Alert
from drone_detect.patrol.patrol import Patrol, Step

__all__ = ["Alert", "Patrol", "Step"]
