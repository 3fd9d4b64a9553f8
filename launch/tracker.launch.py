"""Start the tracker on the drone. `ros2 launch hdst_tracker_ros tracker.launch.py --show-args` lists the arguments."""

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import IfCondition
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
CLOCK = {"use_sim_time": ParameterValue(LaunchConfiguration("use_sim_time"), value_type=bool)}


def shipped(name: str) -> PathJoinSubstitution:
    return PathJoinSubstitution([FindPackageShare("hdst_tracker_ros"), "config", name])


def tracker(context: LaunchContext) -> list[Node]:
    """The argument `tracker` outranks the parameter files only where it is given."""
    choice = LaunchConfiguration("tracker").perform(context)
    node = Node(
        package="hdst_tracker_ros",
        executable="tracker_node",
        namespace=LaunchConfiguration("namespace"),
        parameters=[
            LaunchConfiguration("params"),
            LaunchConfiguration("calibration"),
            CLOCK | ({"tracker": choice} if choice else {}),
        ],
        remappings=[(name, LaunchConfiguration(name)) for name in TOPICS],
        output="screen",
    )
    return [node]


def generate_launch_description() -> LaunchDescription:
    arguments = [
        DeclareLaunchArgument(
            "tracker",
            default_value="",
            choices=["", "hdst", "anchorformer", "both"],
            description="Which tracker to run. Empty leaves it to params, whose default is hdst",
        ),
        DeclareLaunchArgument("namespace", default_value="", description="The drone's namespace"),
        DeclareLaunchArgument("params", default_value=shipped("tracker.yaml"), description="A parameter file"),
        DeclareLaunchArgument(
            "calibration",
            default_value=LaunchConfiguration("params"),
            description="A parameter file from `hdst calibrate`, applied over params",
        ),
        DeclareLaunchArgument("use_sim_time", default_value="false", description="Take the time from /clock"),
        DeclareLaunchArgument("rviz", default_value="false", description="Also start rviz2"),
        DeclareLaunchArgument(
            "fixed_frame",
            default_value="map",
            description="rviz2's fixed frame: the odometry's, or without odometry the camera's optical frame",
        ),
        *(DeclareLaunchArgument(name, default_value=name, description=f"A {kind}") for name, kind in TOPICS.items()),
    ]
    rviz = Node(
        package="rviz2",
        executable="rviz2",
        namespace=LaunchConfiguration("namespace"),
        arguments=["--display-config", shipped("tracker.rviz"), "--fixed-frame", LaunchConfiguration("fixed_frame")],
        parameters=[CLOCK],
        condition=IfCondition(LaunchConfiguration("rviz")),
    )
    return LaunchDescription([*arguments, OpaqueFunction(function=tracker), rviz])
