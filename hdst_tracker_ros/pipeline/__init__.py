"""Stamped events in, tracks out. It knows nothing of ROS and reads no clock, so equal events give equal tracks."""

from hdst_tracker_ros.pipeline.pipeline import Pipeline
from hdst_tracker_ros.pipeline.result import Result, Target

__all__ = ["Pipeline", "Result", "Target"]
