"""Object tracking from drones. Arrays go in and `Tracks` come out; ROS is needed only for the node."""

from importlib import import_module
from pkgutil import extend_path
from typing import TYPE_CHECKING, Any

# colcon generates `hdst_tracker_ros.msg` in the install space, which is not this folder in a checkout.
__path__ = extend_path(__path__, __name__)

if TYPE_CHECKING:
    from hdst_tracker_ros.anchorformer.tracker import AnchorFormerTracker
    from hdst_tracker_ros.config import AnchorFormerConfig, HdstConfig, InferenceConfig
    from hdst_tracker_ros.errors import InputError
    from hdst_tracker_ros.hdst.tracker import HdstTracker
    from hdst_tracker_ros.tracks import Tracks

__all__ = [
    "AnchorFormerConfig",
    "AnchorFormerTracker",
    "HdstConfig",
    "HdstTracker",
    "InferenceConfig",
    "InputError",
    "Tracks",
]

_MODULES = {
    "AnchorFormerConfig": "config",
    "AnchorFormerTracker": "anchorformer.tracker",
    "HdstConfig": "config",
    "HdstTracker": "hdst.tracker",
    "InferenceConfig": "config",
    "InputError": "errors",
    "Tracks": "tracks",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `hdst --help` loads neither NumPy nor ONNX Runtime."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
