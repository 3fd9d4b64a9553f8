"""The real node in a process of its own, and a second node to talk to it, on DDS that stays on this machine."""

from __future__ import annotations

import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO
from uuid import uuid4

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from hdst_tracker_ros.errors import InputError

PROFILE = Path(__file__).with_name("loopback.xml")
GLOBAL_TOPICS = ("clock", "diagnostics", "tf_static")
"""These move into the sandbox's namespace too, so that nothing else on the machine hears them."""


def keep_dds_on_loopback() -> None:
    """For this process, which must not have used DDS yet, and for its children."""
    for name in ("ROS_DISCOVERY_SERVER", "ROS_STATIC_PEERS", "ROS_LOCALHOST_ONLY", "FASTDDS_DEFAULT_PROFILES_FILE"):
        os.environ.pop(name, None)
    os.environ.update(
        RMW_IMPLEMENTATION="rmw_fastrtps_cpp",
        FASTRTPS_DEFAULT_PROFILES_FILE=str(PROFILE),
        ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST",
        ROS_DOMAIN_ID=str(1 + os.getpid() % 100),
    )


@dataclass(frozen=True)
class Sandbox:
    node: Node
    """Ours, in the tracker's namespace."""
    process: subprocess.Popen[bytes]
    executor: SingleThreadedExecutor

    def spin_until(self, done: Callable[[], object], seconds: float) -> bool:
        """Serve our node until `done()` is true or the time is up, and say which."""
        deadline = time.monotonic() + seconds
        while not done():
            if self.process.poll() is not None:
                raise InputError(f"the node stopped with exit code {self.process.returncode}")
            if (left := deadline - time.monotonic()) <= 0:
                return False
            self.executor.spin_once(timeout_sec=min(left, 0.05))
        return True


@contextmanager
def sandbox(ros_arguments: Sequence[str] = (), log: IO[str] | None = None) -> Iterator[Sandbox]:
    keep_dds_on_loopback()
    namespace = f"/sandbox_{uuid4().hex[:8]}"
    rules = [f"__ns:={namespace}", *(f"/{topic}:={namespace}/{topic}" for topic in GLOBAL_TOPICS)]
    command = [sys.executable, "-m", __package__, "--ros-args", *(f for rule in rules for f in ("-r", rule))]
    with ExitStack() as stack:
        profile = Path(stack.enter_context(TemporaryDirectory()), PROFILE.name)
        profile.write_text(re.sub(r"<(maxMessageSize|segment_size)>.*", "", PROFILE.read_text()))
        environment = os.environ | {"FASTRTPS_DEFAULT_PROFILES_FILE": str(profile)}  # As launched: default buffers.
        process = subprocess.Popen([*command, *ros_arguments], stdout=log, stderr=log, env=environment)
        stack.callback(_stop, process)
        context = rclpy.Context()
        context.init(args=[])
        stack.callback(context.try_shutdown)
        node = Node("player", namespace=namespace, context=context, start_parameter_services=False)
        stack.callback(node.destroy_node)
        executor = SingleThreadedExecutor(context=context)
        stack.callback(executor.shutdown)
        executor.add_node(node)
        yield Sandbox(node, process, executor)


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.send_signal(signal.SIGINT)
    try:
        process.wait(20)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
