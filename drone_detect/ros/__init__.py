"""The ROS 2 front end, and the only importer of rclpy."""
