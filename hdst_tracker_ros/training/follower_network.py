"""The recurrent network inside the follower. Tensors have one column for each track."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from hdst_tracker_ros.hdst import follower
from hdst_tracker_ros.hdst.mended import CUE_SIZE

MEMORY_SIZE = follower.MEMORY.stop - follower.MEMORY.start
INPUT_SIZE = follower.OWN_FEATURES + CUE_SIZE + MEMORY_SIZE
WIDTH = 96
LOG_RANGE = 9.0


class _Columns(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return torch.addmm(self.bias.unsqueeze(1), self.weight, input)


class FollowerNetwork(nn.Module):
    usual: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.read = _Columns(INPUT_SIZE, WIDTH)
        self.think = _Columns(WIDTH, WIDTH)
        self.write = _Columns(WIDTH, 2 * MEMORY_SIZE + len(follower.USUAL_OUTPUT))
        with torch.no_grad():
            self.write.weight[2 * MEMORY_SIZE :] *= 0.1
            self.write.bias.zero_()
            self.write.bias[:MEMORY_SIZE] = torch.linspace(-3.5, 1.0, MEMORY_SIZE)  # Memories from a frame to a second.
        self.register_buffer("usual", torch.tensor(follower.USUAL_OUTPUT).unsqueeze(1), persistent=False)

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        hidden = torch.relu(self.read(inputs))
        hidden = hidden + torch.relu(self.think(hidden))
        rate, news, logs, plain, gates, logits = self.write(hidden).split([MEMORY_SIZE, MEMORY_SIZE, 24, 16, 6, 2])
        memory = inputs[-MEMORY_SIZE:]
        output = [
            LOG_RANGE * torch.tanh(logs * (2 / LOG_RANGE)) + self.usual[:24],
            torch.tanh(plain * 0.5) * 1.5,
            torch.sigmoid(2 * gates + self.usual[40:46]),
            2 * logits,
        ]
        return torch.cat(output), memory + torch.sigmoid(rate) * (torch.tanh(news) - memory)
