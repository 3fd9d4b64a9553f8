"""The graph network's inputs for a GPU: the three types of node in equal groups, filled up with unconnected nodes.

TensorRT then meets no empty tensor, and a new shape only now and then.
"""

from __future__ import annotations

import numpy as np

from hdst_tracker_ros.inference.network import Network
from hdst_tracker_ros.inference.shapes import LENGTHS

STEP = 32
GRAPH_LENGTHS = {"sizes": (STEP, LENGTHS[1], LENGTHS[2]), "nodes": (3 * STEP, 3 * LENGTHS[1], 3 * LENGTHS[2])}


def run_padded(network: Network, inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
    """Takes `Graph.inputs`, and gives what the network would for them."""
    sizes = inputs["sizes"]
    room = -(-int(sizes.max()) // STEP) * STEP
    places = np.concatenate([group * room + np.arange(size) for group, size in enumerate(sizes)])
    padded = {"sizes": np.full_like(sizes, room)}
    for name, array in (inputs | {"neighbours": places[inputs["neighbours"]]}).items():
        if name != "sizes":
            padded[name] = np.zeros((*array.shape[:-1], 3 * room), array.dtype)
            padded[name][..., places] = array
    affinities, opinions = network(**padded)
    return [affinities.take(places[sizes[0] :] - room, axis=1), opinions.take(places, axis=1)]
