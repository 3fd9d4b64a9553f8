"""`hdst`. Each public module here is a command, with `add_arguments(parser)` and `run(args)`.

The first line of its docstring is its help. It imports what is heavy inside `run`, so that `--help` is instant.
"""

from __future__ import annotations

import argparse
import logging
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from pkgutil import iter_modules

from hdst_tracker_ros.errors import InputError

_PROVIDERS = {
    "rclpy": "source your ROS 2 installation, or use ./dev",
    "hdst_tracker_ros.msg": "build the package with colcon and source it, or use ./dev",
    "rosbags": "run `pip install rosbags`",
    "distributed": 'run `pip install "dask[distributed]"`',
    "trackeval": 'run `pip install ".[evaluation]"` in the checkout',
    **dict.fromkeys(
        ("huggingface_hub", "onnx", "safetensors", "torch", "torch_geometric"),
        'run `pip install ".[training]"` in the checkout',
    ),
}


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="hdst", description="Track objects from drones.")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name in (module.name for module in iter_modules(__path__) if not module.name.startswith("_")):
        module = import_module(f"{__name__}.{name}")
        description = module.__doc__ or ""
        command = commands.add_parser(name, help=description.partition("\n")[0], description=description)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Our products are small, and its idle threads spin.
    args = make_parser().parse_args(argv)
    logging.basicConfig(format=f"hdst {args.command}: %(message)s")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Clean up as after Ctrl-C.
    try:
        return args.run(args) or 0
    except (InputError, OSError) as error:
        problem = str(error)
    except ModuleNotFoundError as error:
        if error.name not in _PROVIDERS:
            raise
        problem = f"this needs {error.name}; {_PROVIDERS[error.name]}"
    except MemoryError:
        problem = "there is not enough memory"
    except KeyboardInterrupt:
        return 130
    print(f"hdst {args.command}: {' '.join(problem.splitlines())}", file=sys.stderr)
    return 2
