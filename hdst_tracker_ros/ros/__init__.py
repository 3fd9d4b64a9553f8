"""The live node, and the player that feeds it in the demo. Only this package imports rclpy."""
