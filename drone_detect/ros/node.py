"""The lifecycle node. Configuring loads the model; each activation is one recorded patrol."""

import logging
from collections.abc import Callable
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from std_msgs.msg import Header
from std_srvs.srv import SetBool

from drone_detect.detection.detector import Detector
from drone_detect.errors import InputError, one_line
from drone_detect.live.runner import LiveRunner
from drone_detect.outputs.recorder import Recorder, unused_folder
from drone_detect.pipeline import Pipeline
from drone_detect.ros.parameters import read_parameters
from drone_detect.ros.statuses import health_status
from drone_detect.ros.topics import Topics

log = logging.getLogger(__name__)


class PatrolNode(LifecycleNode):
    def __init__(self) -> None:
        super().__init__("patrol", automatically_declare_parameters_from_overrides=True)
        self._config, self._folder = read_parameters(self)
        self._detector: Detector | None = None
        self._running: tuple[LiveRunner[Any], Topics, Recorder] | None = None
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.create_service(SetBool, "enable", self._enable)
        self.create_timer(1.0, self._publish_health, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        return _transition(self._load)

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return _transition(self._start)

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return _transition(self.stop)

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._detector = None
        return TransitionCallbackReturn.SUCCESS

    def on_shutdown(self, state: LifecycleState) -> TransitionCallbackReturn:
        return _transition(self.stop)

    def stop(self) -> None:
        if self._running:
            (runner, topics, _), self._running = self._running, None
            runner.stop()
            topics.close()

    def _load(self) -> None:
        self._detector = Pipeline(self._config).detector

    def _start(self) -> None:
        pipeline = Pipeline(self._config, self._detector)
        recorder = Recorder(unused_folder(self._folder))
        topics = Topics(self, pipeline.zones, lambda message: runner.submit(message))
        runner: LiveRunner[Any] = LiveRunner(pipeline, recorder, topics)
        self._running = runner, topics, recorder
        log.info(
            "Patrolling %s with %s; records go to %s",
            topics.camera.topic,
            pipeline.detector.backend_name,
            recorder.folder,
        )

    def _enable(self, request: SetBool.Request, response: SetBool.Response) -> SetBool.Response:
        response.success, response.message = False, "the node is not active"
        if self._running:
            self._running[0].enabled = request.data
            response.success, response.message = True, "enabled" if request.data else "disabled"
        return response

    def _publish_health(self) -> None:
        if self._running and self._detector:
            runner, topics, recorder = self._running
            facts = {
                "backend": self._detector.backend_name,
                "topic": topics.camera.topic,
                "records": str(recorder.folder),
            }
            status = health_status(runner, self.get_fully_qualified_name(), facts)
            self._diagnostics.publish(
                DiagnosticArray(
                    header=Header(stamp=self.get_clock().now().to_msg()), status=[status]
                )
            )


def _transition(work: Callable[[], None]) -> TransitionCallbackReturn:
    """rclpy would swallow the error, and with it the cause."""
    try:
        work()
    except InputError as error:
        log.error(one_line(error))
    except Exception:
        log.exception("The lifecycle transition failed")
    else:
        return TransitionCallbackReturn.SUCCESS
    return TransitionCallbackReturn.FAILURE
