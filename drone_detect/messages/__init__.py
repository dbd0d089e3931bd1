"""ROS messages decoded and packed without rclpy."""
