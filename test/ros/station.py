"""The other end of the node: a camera, and a listener to everything."""

import time

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image
from vision_msgs.msg import Detection2DArray


def image_message(pixels, encoding="bgr8"):
    message = Image(
        height=pixels.shape[0], width=pixels.shape[1], encoding=encoding, step=pixels[0].nbytes
    )
    message.data.frombytes(pixels.tobytes())
    return message


def jpeg_message(content):
    message = CompressedImage(format="bgr8; jpeg compressed bgr8")
    message.data.frombytes(content)
    return message


def values(status):
    return {pair.key: pair.value for pair in status.values}


class Station:
    def __init__(self, namespace):
        self.node = rclpy.create_node("station", namespace=namespace)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)
        self.detections = self.listen(Detection2DArray, "detections")
        self._diagnostics = self.listen(DiagnosticArray, "/diagnostics")
        self._camera, self._sent = None, 0

    def close(self):
        self._executor.shutdown()
        self.node.destroy_node()

    def listen(self, kind, topic, qos=200):
        received = []
        self.node.create_subscription(kind, topic, received.append, qos)
        return received

    def listen_to_alerts(self):
        """Returns a function that gives every alert so far, earlier ones included."""
        arrays = self.listen(
            DiagnosticArray,
            "alerts",
            QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL),
        )
        return lambda **wanted: [
            values(status)
            for array in arrays
            for status in array.status
            if wanted.items() <= values(status).items()
        ]

    def until(self, condition, timeout_s=60):
        deadline = time.monotonic() + timeout_s
        while not (result := condition()):
            assert time.monotonic() < deadline, "timed out"
            self._executor.spin_once(0.02)
        return result

    def health(self, condition):
        self._diagnostics.clear()
        return self.until(
            lambda: [array.status[0] for array in self._diagnostics if condition(array.status[0])]
        )[0]

    def camera(self, kind=Image, reliable=True, topic="camera/image_raw"):
        if self._camera:
            self.node.destroy_publisher(self._camera)
        reliability = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        self._camera = self.node.create_publisher(
            kind, topic, QoSProfile(depth=5, reliability=reliability)
        )
        self.until(self._camera.get_subscription_count)

    def send(self, message):
        self._sent += 1
        message.header.stamp.sec, message.header.stamp.nanosec = (
            123 + self._sent // 10,
            self._sent % 10 * 10**8 + 56789012,
        )
        message.header.frame_id = "cam0_optical"
        self._camera.publish(message)

    def detect(self, message):
        """Send a frame until it is answered, since discovery may not be complete."""
        for _ in range(30):
            self.send(message)
            again = time.monotonic() + 2

            def answers():
                return [array for array in self.detections if array.header == message.header]

            self.until(lambda again=again: answers() or time.monotonic() > again)
            if answers():
                return answers()[0]
        raise AssertionError("the node never answered")

    def call(self, kind, name, **fields):
        client = self.node.create_client(kind, name)
        self.until(client.service_is_ready)
        future = client.call_async(kind.Request(**fields))
        self.until(future.done)
        return future.result()
