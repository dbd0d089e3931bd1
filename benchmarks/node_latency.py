"""30 Hz of 1080p through the real node and DDS: the age of its results, and its memory.

Run it as `test/isolated python benchmarks/node_latency.py PICTURE`.
"""

import argparse
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import cv2
import numpy as np
import psutil
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2DArray

from drone_detect.sources.images import read_image

RATE_HZ, WARM_UP_S = 30, 8


def swaying_frames(path):
    scene = cv2.resize(read_image(path), (2000, 1080))
    messages = []
    for left in (*range(0, 80, 8), *range(80, 0, -8)):
        messages.append(Image(height=1080, width=1920, step=1920 * 3, encoding="bgr8"))
        messages[-1].data.frombytes(scene[:, left : left + 1920].tobytes())
    return messages


def measure(messages, seconds, reliability, parameters):
    node, results, health, memory_mb = rclpy.create_node("camera"), [], [], []

    def on_detections(cdr):
        # Raw, since building a hundred Python objects would be timed as the node's delay.
        whole, nano = np.frombuffer(cdr, "<u4", 2, offset=4)
        results.append((time.time(), whole + nano / 1e9))

    node.create_subscription(Detection2DArray, "detections", on_detections, 10, raw=True)
    node.create_subscription(DiagnosticArray, "/diagnostics", health.append, 10)
    camera = node.create_publisher(Image, "image", QoSProfile(depth=2, reliability=reliability))
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    listening = threading.Thread(target=executor.spin, daemon=True)
    listening.start()
    with tempfile.TemporaryDirectory() as out:
        options = [word for parameter in (f"out:={out}", *parameters) for word in ("-p", parameter)]
        with subprocess.Popen(
            [sys.executable, "-m", "drone_detect.ros.main", "--ros-args", *options]
        ) as patrol:
            while not camera.get_subscription_count():
                if patrol.poll() is not None:
                    sys.exit("The node stopped")
                time.sleep(0.1)
            start, sent = time.time(), (WARM_UP_S + seconds) * RATE_HZ
            for number in range(sent):
                time.sleep(max(0, start + number / RATE_HZ - time.time()))
                message = messages[number % len(messages)]
                message.header.stamp = node.get_clock().now().to_msg()
                camera.publish(message)
                if number >= WARM_UP_S * RATE_HZ and number % RATE_HZ == 0:
                    memory_mb.append(psutil.Process(patrol.pid).memory_info().rss / 1e6)
            time.sleep(1.5)
            patrol.send_signal(signal.SIGINT)
    executor.shutdown()
    listening.join()
    counts = {pair.key: pair.value for pair in health[-1].status[0].values}
    arrived, stamped = np.array([row for row in results if row[1] > start + WARM_UP_S]).T
    return sent, counts, 1000 * np.diff(arrived), 1000 * (arrived - stamped), memory_mb


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", type=Path, help="a colour drone picture")
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument(
        "--input-px", type=int, help="a large one makes the detector slower than the camera"
    )
    parser.add_argument("--best-effort", action="store_true")
    arguments = parser.parse_args()
    rclpy.init()
    sent, counts, gaps_ms, ages_ms, memory_mb = measure(
        swaying_frames(arguments.picture),
        arguments.seconds,
        ReliabilityPolicy.BEST_EFFORT if arguments.best_effort else ReliabilityPolicy.RELIABLE,
        [f"input_px:={arguments.input_px}"] if arguments.input_px else [],
    )
    print("sent {}, received {received}, processed {processed}".format(sent, **counts))
    print(f"a result every {np.median(gaps_ms):.0f} ms")
    print(
        "stamp to receipt: median {:.0f} ms, p99 {:.0f} ms, worst {:.0f} ms".format(
            *np.percentile(ages_ms, (50, 99, 100))
        )
    )
    if np.median(gaps_ms) > 1.2 * 1000 / RATE_HZ:  # the detector never rests, so a gap is its time
        print(
            f"two inference times plus one frame: {2 * np.median(gaps_ms) + 1000 / RATE_HZ:.0f} ms"
        )
    first, last = (np.median(third) for third in np.array_split(memory_mb, 3)[::2])
    print(f"memory: {first:.0f} MB in the first third, {last:.0f} MB in the last")
    rclpy.shutdown()


if __name__ == "__main__":
    main()
