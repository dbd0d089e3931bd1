"""Start the patrol node, already active."""

from launch.actions import DeclareLaunchArgument
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription

# These go to the node as text. It checks them, and takes empty text for "not given".
PARAMETERS = {
    "model": "rgb, thermal, auto or a model file",
    "threshold": "The lowest score reported",
    "zones": "A GeoJSON file of zones",
    "config": "A YAML file of settings",
    "out": "The folder for records",
}


def generate_launch_description() -> LaunchDescription:
    parameters = {
        name: ParameterValue(LaunchConfiguration(name), value_type=str) for name in PARAMETERS
    }
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "image", default_value="/camera/image_raw", description="The camera's topic"
            ),
            DeclareLaunchArgument(
                "namespace", default_value="", description="For the node and its topics"
            ),
            *(
                DeclareLaunchArgument(name, default_value="", description=text)
                for name, text in PARAMETERS.items()
            ),
            Node(
                package="drone_detect",
                executable="patrol",
                name="patrol",
                namespace=LaunchConfiguration("namespace"),
                parameters=[parameters],
                remappings=[("image", LaunchConfiguration("image"))],
                output="screen",
            ),
        ]
    )
