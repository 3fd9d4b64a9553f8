"""Refuses a simulation's settings by name."""

from hdst_tracker_ros.errors import InputError


def check_range(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise InputError(f"{name} must be from {low:g} to {high:g}, not {value}")
