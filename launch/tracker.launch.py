"""Start the tracker on the drone. `ros2 launch hdst_tracker_ros tracker.launch.py --show-args` lists the arguments."""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import FindPackageShare

TOPICS = {
    "detections": "vision_msgs/Detection2DArray",
    "image": "sensor_msgs/Image or CompressedImage",
    "camera_info": "sensor_msgs/CameraInfo",
    "imu": "sensor_msgs/Imu",
    "odometry": "nav_msgs/Odometry",
}


def generate_launch_description() -> LaunchDescription:
    defaults = PathJoinSubstitution([FindPackageShare("hdst_tracker_ros"), "config", "tracker.yaml"])
    arguments = [
        DeclareLaunchArgument("tracker", default_value="hdst", choices=["hdst"], description="Which tracker to run"),
        DeclareLaunchArgument("namespace", default_value="", description="The drone's namespace"),
        DeclareLaunchArgument("params", default_value=defaults, description="A parameter file"),
        DeclareLaunchArgument(
            "calibration",
            default_value=LaunchConfiguration("params"),
            description="A parameter file from `hdst calibrate`, applied over params",
        ),
        DeclareLaunchArgument("use_sim_time", default_value="false", description="Take the time from /clock"),
        *(DeclareLaunchArgument(name, default_value=name, description=f"A {kind}") for name, kind in TOPICS.items()),
    ]
    node = Node(
        package="hdst_tracker_ros",
        executable="tracker_node",
        namespace=LaunchConfiguration("namespace"),
        parameters=[
            LaunchConfiguration("params"),
            LaunchConfiguration("calibration"),
            {"use_sim_time": ParameterValue(LaunchConfiguration("use_sim_time"), value_type=bool)},
        ],
        remappings=[(name, LaunchConfiguration(name)) for name in TOPICS],
        output="screen",
    )
    return LaunchDescription([*arguments, node])
