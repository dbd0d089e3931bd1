"""The configuration as ROS parameters. They are read once, at start."""

import os
import time
from pathlib import Path

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from drone_detect.config import Config, load_config

_ROS_OWN = ("use_sim_time", "start_type_description_service", "qos_overrides.")


def read_parameters(node: Node) -> tuple[Config, Path]:
    """The configuration and the folder for records. The node must declare its overrides."""
    given = {
        name: node.get_parameter(name).value
        for name in node.get_parameters_by_prefix("")
        if not name.startswith(_ROS_OWN)
    }
    for name in given:
        node.undeclare_parameter(name)
    given = {name: value for name, value in given.items() if value != ""}
    file, out = str(given.pop("config", "")), str(given.pop("out", ""))
    config = load_config(Path(file) if file else None, **given)

    def declare(name: str, value: object, description: str | None) -> None:
        descriptor = ParameterDescriptor(description=description, read_only=True)
        node.declare_parameter(
            name, "" if value is None else value, descriptor, ignore_override=True
        )

    for name, value in config.model_dump(mode="json").items():
        declare(name, value, Config.model_fields[name].description)
    ros_home = Path(os.environ.get("ROS_HOME") or "~/.ros")
    folder = (
        Path(out) if out else ros_home / "drone_detect" / time.strftime("%Y-%m-%d_%H-%M-%S")
    ).expanduser()
    declare("config", file, "A YAML file of these settings, which the other parameters override.")
    declare("out", str(folder), "The folder for records.")
    return config, folder
