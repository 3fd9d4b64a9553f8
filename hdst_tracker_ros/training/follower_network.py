"""The recurrent network inside the follower. Tensors have one column for each track."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn

from hdst_tracker_ros.hdst import follower
from hdst_tracker_ros.hdst.observation import CUE_SIZE

MEMORY_SIZE = follower.MEMORY.stop - follower.MEMORY.start
INPUT_SIZE = follower.OWN_FEATURES + CUE_SIZE + MEMORY_SIZE
WIDTH = 96

# Every output is middle + reach * tanh(slope * x + shift), so that one operator serves them all. In order: how much of
# the memory to renew and with what, then the follower's logarithms, plain numbers, gates and logits.
_COUNTS = (MEMORY_SIZE, MEMORY_SIZE, 24, 16, 6, 2)
_SLOPE, _REACH = (0.5, 1.0, 2 / 9, 0.5, 1.0, 1 / 6), (0.5, 1.0, 9.0, 1.5, 0.5, 12.0)
_MIDDLE = [0.5] * MEMORY_SIZE + [0.0] * MEMORY_SIZE + follower.USUAL_LOGARITHMS + [0.0] * 16 + [0.5] * 6 + [0.0] * 2
_SHIFT = [0.0] * (2 * MEMORY_SIZE + 40) + [-2.0] * 6 + [0.0] * 2


class _Columns(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return torch.addmm(self.bias.unsqueeze(1), self.weight, input)


class FollowerNetwork(nn.Module):
    curve: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.read = _Columns(INPUT_SIZE, WIDTH)
        self.think = _Columns(WIDTH, WIDTH)
        self.write = nn.Linear(WIDTH, sum(_COUNTS))
        with torch.no_grad():
            self.write.weight[2 * MEMORY_SIZE :] *= 0.1
            self.write.bias.zero_()
            self.write.bias[:MEMORY_SIZE] = torch.linspace(-3.5, 1.0, MEMORY_SIZE)  # Memories from a second to a frame.
        curve = np.array([np.repeat(_SLOPE, _COUNTS), _SHIFT, np.repeat(_REACH, _COUNTS), _MIDDLE], dtype=np.float32)
        self.register_buffer("curve", torch.from_numpy(curve).unsqueeze(2), persistent=False)

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        slope, shift, reach, middle = self.curve
        hidden = torch.relu(self.read(inputs))
        hidden = hidden + torch.relu(self.think(hidden))
        written = torch.addmm(self.write.bias.unsqueeze(1) * slope + shift, self.write.weight * slope, hidden)
        rate, news, output = (torch.tanh(written) * reach + middle).split([*_COUNTS[:2], sum(_COUNTS[2:])])
        memory = inputs[-MEMORY_SIZE:]
        return output, memory + rate * (news - memory)
