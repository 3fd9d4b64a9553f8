"""What surrounds the real node in a test."""

import signal
from contextlib import contextmanager
from dataclasses import replace
from itertools import count

import pytest
import street
from diagnostic_msgs.msg import DiagnosticArray
from hdst_tracker_ros.msg import TrackArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter

from hdst_tracker_ros.io.serialize import serialize
from hdst_tracker_ros.ros.inputs import Terms, message_class
from hdst_tracker_ros.ros.sandbox import sandbox

PATIENCE = 90.0


class Drone:
    """The camera, the detector and the listeners around the node."""

    def __init__(self, box, reliable, image_format):
        self.box, self.reliable, self.image_format = box, reliable, image_format
        self.publishers, self.frames = {}, count()
        self.tracks = self.listen(TrackArray, "tracks")
        self.reports = self.listen(DiagnosticArray, "diagnostics")

    def wait(self, done):
        assert self.box.spin_until(done, PATIENCE)

    def listen(self, kind, topic):
        heard = []
        self.box.node.create_subscription(kind, topic, heard.append, 200)
        return heard

    def send(self, *events):
        for topic, kind, data, _ in serialize(events, self.image_format):
            if topic not in self.publishers:
                qos = Terms(topic, kind, self.reliable, latched=False).qos(200)
                self.publishers[topic] = self.box.node.create_publisher(message_class(kind), topic, qos)
                self.wait(self.publishers[topic].get_subscription_count)
            self.publishers[topic].publish(data)

    def drive_until(self, done, detector=True, extra=lambda stamp: ()):
        """Send frames of cars that stand still, each when the last has been answered."""
        for _ in range(300):
            stamp, heard = street.stamp(next(self.frames)), len(self.tracks)
            self.send(*extra(stamp), replace(street.image(0), stamp=stamp))
            self.send(*[street.detections(0, stamp=stamp)] * detector)
            self.box.spin_until(lambda heard=heard: len(self.tracks) > heard, 0.3)
            if done():
                return
        pytest.fail("the node never got there")

    @contextmanager
    def frozen(self):
        """The node gets no time, as on an overloaded machine."""
        self.box.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.box.process.send_signal(signal.SIGCONT)

    def sees_the_cars(self):
        return self.tracks and len(self.tracks[-1].ids) == 3

    def status(self, name):
        """The first status of that name from now on."""
        self.reports.clear()
        self.wait(lambda: self.reports)
        (status,) = (one for one in self.reports[0].status if one.name.endswith(f": {name}"))
        return status

    def values(self, status="tracker"):
        return {pair.key: pair.value for pair in self.status(status).values}

    def value(self, status, name):
        return self.values(status)[name]

    def count(self, name):
        return int(self.values().get(name, 0))

    def publish(self, topic, message, kind=None):
        """For what no event can hold."""
        if topic not in self.publishers:
            self.publishers[topic] = self.box.node.create_publisher(kind or type(message), topic, 10)
            self.wait(self.publishers[topic].get_subscription_count)
            self.box.spin_until(lambda: False, 0.3)
        self.publishers[topic].publish(message)

    def call(self, kind, name, **fields):
        client = self.box.node.create_client(kind, f"hdst_tracker/{name}")
        self.wait(client.service_is_ready)
        future = client.call_async(kind.Request(**fields))
        self.wait(future.done)
        return future.result()

    def change(self, *labels):
        for label in labels:
            assert self.call(ChangeState, "change_state", transition=Transition(label=label)).success

    def set(self, name, value):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        return self.call(SetParameters, "set_parameters", parameters=parameters).results[0]


@contextmanager
def flying(*parameters, reliable=True, image_format="raw"):
    with sandbox([word for parameter in parameters for word in ("-p", parameter)]) as box:
        yield Drone(box, reliable, image_format)
    assert box.process.returncode == 0
