"""Play a bag's sensors into the tracker, on simulated time. It also takes every argument of tracker.launch.py."""

from itertools import islice
from pathlib import Path

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, IncludeLaunchDescription, OpaqueFunction
from launch.launch_description_sources import PythonLaunchDescriptionSource

from hdst_tracker_ros.events import ImageEvent, OdometryEvent
from hdst_tracker_ros.io.bag import NO_TOPIC, Bag
from hdst_tracker_ros.io.messages import INPUTS

HEAD_START = "5"
"""Seconds for the tracker to start and be discovered."""


def replay(context: LaunchContext) -> list[Action]:
    """Only the inputs and /tf are played, as the bag may also hold the flight's own tracks and commands."""
    given = context.launch_configurations
    bag = Bag(Path(given["bag"]).expanduser(), {name: given[name] for name in INPUTS if name in given})
    if not bag.topics.keys() & {"detections", "image"}:
        raise RuntimeError(f"{bag.path} has neither detections nor images")
    first = list(islice(bag.events(), 100))
    frames = [
        event.frame_id for kind in (OdometryEvent, ImageEvent, object) for event in first if isinstance(event, kind)
    ]
    settings = {name: name for name in INPUTS if given.get(name) == NO_TOPIC} | bag.topics
    settings |= {"use_sim_time": "true", "fixed_frame": given.get("fixed_frame", next(filter(None, frames), "map"))}
    tracker = PythonLaunchDescriptionSource(str(Path(__file__).with_name("tracker.launch.py")))
    options = ["--clock", "100", "--rate", given["rate"], "--delay", HEAD_START, "--disable-keyboard-controls"]
    options += ["--loop"] * (given["loop"] == "true") + ["--topics", *bag.topics.values(), "/tf"]
    return [
        IncludeLaunchDescription(tracker, launch_arguments=settings.items()),
        ExecuteProcess(cmd=["ros2", "bag", "play", str(bag.path), *options], output="screen"),
    ]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="The bag. Each input takes its only topic of the right type"),
            DeclareLaunchArgument("rate", default_value="1.0", description="How many times as fast as it was flown"),
            DeclareLaunchArgument(
                "loop", default_value="false", choices=["true", "false"], description="Start again at the end"
            ),
            OpaqueFunction(function=replay),
        ]
    )
