"""The appearance extractors: a small default one, and the paper's ResNet-18."""

from __future__ import annotations

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from hdst_tracker_ros.hdst.architecture import Architecture

IMAGENET_RESNET = "timm/resnet18.a1_in1k"
_MEAN, _DEVIATION = [123.7, 116.3, 103.5], [58.4, 57.1, 57.4]


def imagenet_weights(repository: str) -> dict[str, Tensor]:
    from huggingface_hub import hf_hub_download

    return load_file(hf_hub_download(repository, "model.safetensors"))


def _halving(before: int, after: int) -> list[nn.Module]:
    return [nn.Conv2d(before, after, 3, 2, 1, bias=False), nn.BatchNorm2d(after), nn.ReLU()]


class _Block(nn.Module):
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        stride = after // before
        self.conv1, self.bn1 = nn.Conv2d(before, after, 3, stride, 1, bias=False), nn.BatchNorm2d(after)
        self.conv2, self.bn2 = nn.Conv2d(after, after, 3, 1, 1, bias=False), nn.BatchNorm2d(after)
        shortcut = [nn.Conv2d(before, after, 1, stride, bias=False), nn.BatchNorm2d(after)] if stride > 1 else []
        self.downsample = nn.Sequential(*shortcut)

    def forward(self, maps: Tensor) -> Tensor:
        return torch.relu(self.downsample(maps) + self.bn2(self.conv2(torch.relu(self.bn1(self.conv1(maps))))))


class ResNet18(nn.Module):
    """Up to the global average. The names of its parts are those of the ImageNet weights."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.Sequential(_Block(max(width // 2, 64), width), _Block(width, width)) for width in (64, 128, 256, 512)
        )

    def load_imagenet(self) -> None:
        weights = imagenet_weights(IMAGENET_RESNET)
        self.load_state_dict({name: weights[name] for name in self.state_dict()})

    def forward(self, images: Tensor) -> Tensor:
        maps = functional.max_pool2d(torch.relu(self.bn1(self.conv1(images))), 3, 2, 1)
        return self.layer4(self.layer3(self.layer2(self.layer1(maps)))).mean(dim=(2, 3))


class LookNetwork(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self._mended, size = architecture.mended, architecture.look_size
        self.backbone: nn.Module
        if architecture.mended:
            self.backbone = nn.Sequential(*_halving(3, 16), *_halving(16, 32), *_halving(32, 48), nn.Flatten())
            cells = -(-architecture.crop[0] // 8) * -(-architecture.crop[1] // 8)
            self.head = nn.Sequential(nn.Linear(48 * cells, 96), nn.ReLU(), nn.Linear(96, size))
        else:
            self.backbone = ResNet18()
            self.head = nn.Sequential(nn.Linear(512, 256), nn.LayerNorm(256), nn.ReLU(), nn.Linear(256, size))

    def forward(self, crops: Tensor) -> Tensor:
        """From (n, height, width, 3) BGR of 0 to 255 to unit vectors."""
        images = crops.permute(0, 3, 1, 2)
        if self._mended:
            images = images * (1 / 64) - 1.8
        else:
            mean, deviation = (crops.new_tensor(values)[:, None, None] for values in (_MEAN, _DEVIATION))
            images = (images.flip(1) - mean) / deviation
        return functional.normalize(self.head(self.backbone(images)), dim=1, eps=1e-4)
