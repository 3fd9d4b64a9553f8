"""Several workers on one model, under `torchrun`. Each draws its own lessons, and the first writes the files.

Alone, every function here does the obvious thing and nothing is sent.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import torch
from torch import distributed, nn

from hdst_tracker_ros.errors import InputError


@contextmanager
def join(device_name: str) -> Iterator[torch.device]:
    """Gives this worker's device, for `auto`, `cpu` or `cuda`."""
    if device_name == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda needs a GPU and a CUDA build of torch")
    device = torch.device("cpu")
    if device_name != "cpu" and torch.cuda.is_available():
        torch.cuda.set_device(device := torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0))))
    if not distributed.is_torchelastic_launched():
        yield device
        return
    distributed.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
    try:
        yield device
    finally:
        distributed.destroy_process_group()


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def least(value: float) -> float:
    """The smallest of all the workers' values, so that they take the same steps."""
    values = torch.tensor(value, dtype=torch.float64)
    if distributed.is_initialized():
        distributed.all_reduce(values, distributed.ReduceOp.MIN)
    return values.item()


def once(write: Callable[[], object]) -> None:
    """The first worker writes, and the others wait until they can read it."""
    if rank() == 0:
        write()
    least(0)


def average_gradients(parameters: Iterable[nn.Parameter]) -> None:
    if distributed.is_initialized():
        parameters = list(parameters)
        total = torch.cat([(torch.zeros_like(p) if p.grad is None else p.grad).flatten() for p in parameters])
        distributed.all_reduce(total.div_(distributed.get_world_size()))
        for parameter, mean in zip(parameters, total.split([p.numel() for p in parameters]), strict=True):
            parameter.grad = mean.view_as(parameter)
