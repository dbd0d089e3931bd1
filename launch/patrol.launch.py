"""Start the patrol node, already active, on a camera, a bag or the simulator."""

import os

from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.events.process import ProcessExited
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext, LaunchDescription

# These go to the node as text. It checks them, and takes empty text for "not given".
PARAMETERS = {
    "model": "rgb, rgb-large, thermal, auto or a model file",
    "threshold": "The lowest score reported",
    "zones": "A file of zones, or autopilot for its fence",
    "telemetry": "auto, none, mavros, px4, ardupilot, a topic prefix or a MAVLink URL",
    "camera": "A ROS calibration file, in place of camera_info",
    "config": "A YAML file of settings",
    "out": "The folder for records",
}
OTHERS = {
    "image": ("", "The camera's topic; by default /camera/image_raw, or a bag's only camera"),
    "source": ("", "A stream URL or camera number, in place of a topic"),
    "bag": ("", "A ROS 1 or ROS 2 bag to play into the node"),
    "simulate": ("false", "Fly the simulator over the zones"),
    "use_sim_time": ("false", "Follow /clock"),
    "namespace": ("", "For the node and its topics"),
}


def unless_crashed(event: ProcessExited, _context: LaunchContext) -> Shutdown | None:
    """Status 2 is a bad setting, which starting again would not mend."""
    return Shutdown() if event.returncode == 2 else None


def nodes(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    settings = {name: given[name] for name in PARAMETERS}
    common = {"package": "drone_detect", "namespace": given["namespace"], "output": "screen"}
    image, feeders = given["image"] or "/camera/image_raw", []
    if given["bag"]:
        arguments = [given["bag"], "--topic", given["image"]]
        feeders = [
            Node(executable="patrol_play", arguments=arguments, on_exit=Shutdown(), **common)
        ]
        image, settings["telemetry"] = "player/camera/image", "player/aircraft"
    elif given["simulate"].lower() == "true":
        arguments = [given["zones"]] * bool(given["zones"])
        arguments += ["--config", given["config"]] * bool(given["config"])
        feeders = [
            Node(executable="patrol_simulate", arguments=arguments, on_exit=Shutdown(), **common)
        ]
        image, settings["telemetry"] = "simulator/camera/image_raw", "simulator/mavros"
    parameters = {
        name: ParameterValue(text, value_type=str) for name, text in settings.items() if text
    }
    flags = {
        "replay": bool(feeders),
        "use_sim_time": bool(given["bag"]) or given["use_sim_time"].lower() == "true",
    }
    patrol = Node(
        executable="patrol",
        name="patrol",
        parameters=[parameters | flags],
        remappings=[("image", image)],
        # Parameters pass through a file in /tmp, which is no place for a password.
        additional_env={
            "DRONE_DETECT_SOURCE": given["source"] or os.environ.get("DRONE_DETECT_SOURCE", "")
        },
        respawn=not feeders,
        respawn_delay=0.5,
        on_exit=Shutdown() if feeders else unless_crashed,
        **common,
    )
    return [patrol, *feeders]


def generate_launch_description() -> LaunchDescription:
    arguments = {name: ("", text) for name, text in PARAMETERS.items()} | OTHERS
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in arguments.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=nodes)])
