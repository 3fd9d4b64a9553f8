"""The lifecycle node. It activates itself unless `autostart` is false."""

from __future__ import annotations

import logging
import signal
import sys
from functools import partial

import rclpy
from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger

from hdst_tracker_ros.config import PARAMETERS
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.io.parameters import NODE_NAME
from hdst_tracker_ros.ros.parameters import config_from, current_values, declare_parameters
from hdst_tracker_ros.ros.selection import from_request
from hdst_tracker_ros.ros.session import Session
from hdst_tracker_ros.srv import SelectTarget

SIGNAL_PERIOD = 0.25
"""Python handles a signal only when the executor wakes."""


class TrackerNode(LifecycleNode):
    def __init__(self) -> None:
        super().__init__(NODE_NAME, automatically_declare_parameters_from_overrides=True)
        self._session: Session | None = None
        declare_parameters(self)
        self.add_on_set_parameters_callback(self._check_parameters)
        self.create_service(Trigger, "~/reset", self._reset)
        self.create_service(SelectTarget, "~/select_target", self._select_target)
        self.create_service(Trigger, "~/release_target", self._release_target)

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        try:
            self._session = Session(self, config_from(current_values(self)))
        except Exception as error:  # rclpy would swallow it.
            self.get_logger().error(f"Cannot start: {error if isinstance(error, InputError) else repr(error)}")
            return TransitionCallbackReturn.FAILURE
        return super().on_configure(state)

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        assert self._session
        try:
            self._session.start()
        except Exception as error:
            self.get_logger().error(f"Cannot subscribe: {error!r}")
            return TransitionCallbackReturn.ERROR
        return super().on_activate(state)

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        assert self._session
        self._session.stop()
        return super().on_deactivate(state)

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.end_session()
        return TransitionCallbackReturn.SUCCESS

    on_shutdown = on_error = on_cleanup

    def end_session(self) -> None:
        if self._session:
            self._session.close()
        self._session = None

    def _check_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        changes = {one.name: one.value for one in parameters if one.name in PARAMETERS}
        try:
            config_from(current_values(self) | changes)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        if changes and self._session:
            reason = f"parameter {', '.join(changes)} is read on configuring: deactivate and clean up the node first"
            return SetParametersResult(successful=False, reason=reason)
        return SetParametersResult(successful=True)

    def _reset(self, request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        response.success = self._session is not None
        response.message = f"{self._session.reset()} tracks ended." if self._session else "The node is not configured."
        return response

    def _select_target(self, request: SelectTarget.Request, response: SelectTarget.Response) -> SelectTarget.Response:
        try:
            if self._session is None:
                raise InputError("the node is not configured")
            target = self._session.select(partial(from_request, request))
        except InputError as error:
            return SelectTarget.Response(success=False, message=f"Refused: {error}.")
        message = f"The target is id {target.id}, {target.state}."
        return SelectTarget.Response(success=True, message=message, id=target.id, state=target.state)

    def _release_target(self, request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        target = self._session.release() if self._session else 0
        return Trigger.Response(success=True, message=f"Let go of id {target}." if target else "There was no target.")


class _ToRos(logging.Handler):
    """The library's log, which says where the networks run, goes to the node's."""

    def __init__(self, node: LifecycleNode) -> None:
        super().__init__()
        self._logger = node.get_logger()

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:  # rclpy wants a line of its own for each level.
            self._logger.warning(record.getMessage())
        else:
            self._logger.info(record.getMessage())


def main() -> int:
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)  # Its handler would not let us publish a last word.
    try:
        node = TrackerNode()
        library = logging.getLogger("hdst_tracker_ros")
        library.setLevel(logging.INFO)
        library.addHandler(_ToRos(node))
        if node.get_parameter("autostart").value:
            for transition in (node.trigger_configure, node.trigger_activate):
                if transition() != TransitionCallbackReturn.SUCCESS:
                    return 2
        _spin_until_signalled(node)
    except InputError as error:
        print(f"{NODE_NAME}: {error}", file=sys.stderr)
        return 2
    finally:
        rclpy.try_shutdown()
    return 0


def _spin_until_signalled(node: TrackerNode) -> None:
    """Then end all tracks on the topics, so that no consumer is left with a last box."""
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, frame: signals.append(received))
    node.create_timer(SIGNAL_PERIOD, lambda: None, clock=Clock(clock_type=ClockType.STEADY_TIME))
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    while not signals:
        executor.spin_once()
    node.end_session()
