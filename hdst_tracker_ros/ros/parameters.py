"""The parameters of the config package, declared to ROS."""

from __future__ import annotations

from array import array
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.node import Node

from hdst_tracker_ros.config import PARAMETERS, Config, likely_meant


def declare_parameters(node: Node) -> None:
    """Check the overrides that the node declared for itself at start, then declare each parameter with its type.

    A `/**` section may hold other nodes' parameters, so a strange name is refused only if it is nearly one of ours.
    """
    given = {name: one.value for name, one in node.get_parameters_by_prefix("").items()}
    ours = {name: value for name, value in given.items() if name in PARAMETERS or likely_meant(name)}
    for name in given.keys() - ours.keys() - {"use_sim_time", "start_type_description_service"}:
        node.get_logger().warning(f"There is no parameter {name}, so it is ignored.")
    for name, value in config_from(ours).values().items():
        declared = PARAMETERS[name]
        descriptor = ParameterDescriptor(description=declared.description, additional_constraints=declared.allowed)
        if declared.low is not None and not declared.is_list:
            limits = {"from_value": declared.kind(declared.low), "to_value": declared.kind(declared.high)}
            if declared.kind is int:
                descriptor.integer_range = [IntegerRange(**limits)]
            else:
                descriptor.floating_point_range = [FloatingPointRange(**limits)]
        if node.has_parameter(name):
            node.undeclare_parameter(name)
        node.declare_parameter(name, list(value) if declared.is_list else value, descriptor, ignore_override=True)


def current_values(node: Node) -> dict[str, Any]:
    return {name: node.get_parameter(name).value for name in PARAMETERS}


def config_from(values: dict[str, Any]) -> Config:
    return Config.from_values({name: list(one) if isinstance(one, array) else one for name, one in values.items()})
