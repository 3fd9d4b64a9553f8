"""The ImageNet networks that turn a window into maps at strides 8, 16 and perhaps 32."""

from __future__ import annotations

from torch import Tensor, nn
from torch.nn import functional

from hdst_tracker_ros.training.look_network import imagenet_weights

IMAGENET_MOBILENET = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
_BOTTLENECKS = [
    [(5, 5, 192, 96), *[(0, 3, 192, 96)] * 4, (3, 0, 384, 96)],
    [(3, 3, 576, 128), (5, 5, 512, 128), (0, 5, 512, 128), (0, 5, 384, 128), (0, 3, 512, 128), (0, 3, 512, 128)],
]
"""Of each block in the later stages: its two depthwise kernels, or 0 for none, and its inner and outer widths."""


class Encoder(nn.Module):
    """Another backbone is a subclass in ENCODERS, which gives a map for each of `widths`.

    Its first parameter must be the weights of a convolution on RGB.
    """

    widths: tuple[int, ...]

    def load_imagenet(self) -> None:
        raise NotImplementedError


class _Convolution(nn.Module):
    def __init__(self, before: int, after: int, kernel: int, stride: int = 1, groups: int = 1, relu: bool = True):
        super().__init__()
        self.conv = nn.Conv2d(before, after, kernel, stride, kernel // 2, groups=groups, bias=False)
        self.bn, self._relu = nn.BatchNorm2d(after), relu

    def forward(self, maps: Tensor) -> Tensor:
        maps = self.bn(self.conv(maps))
        return functional.relu(maps, inplace=True) if self._relu else maps


class _Bottleneck(nn.Module):
    def __init__(self, before: int, stride: int, first: int, middle: int, inner: int, after: int) -> None:
        super().__init__()
        self.dw_start = _Convolution(before, before, first, 1, before, relu=False) if first else nn.Identity()
        self.pw_exp = _Convolution(before, inner, 1)
        self.dw_mid = _Convolution(inner, inner, middle, stride, inner) if middle else nn.Identity()
        self.pw_proj, self._skip = _Convolution(inner, after, 1, relu=False), stride == 1

    def forward(self, maps: Tensor) -> Tensor:
        change = self.pw_proj(self.dw_mid(self.pw_exp(self.dw_start(maps))))
        return maps + change if self._skip else change


class MobileNet(Encoder):
    """MobileNetV4-Conv-S."""

    widths: tuple[int, ...] = (64, 96, 128)

    def __init__(self) -> None:
        super().__init__()
        self.stem = _Convolution(3, 32, 3, 2)
        self.blocks = nn.ModuleList(
            nn.Sequential(_Convolution(32, inner, 3, 2), _Convolution(inner, after, 1))
            for inner, after in ((32, 32), (96, 64))
        )
        for before, (first, *others) in zip(self.widths[:-1], _BOTTLENECKS, strict=False):
            blocks = [_Bottleneck(first[-1], 1, *sizes) for sizes in others]
            self.blocks.append(nn.Sequential(_Bottleneck(before, 2, *first), *blocks))

    def load_imagenet(self) -> None:
        weights = {
            name.replace("conv_stem", "conv").replace("bn1", "bn"): value
            for name, value in imagenet_weights(IMAGENET_MOBILENET).items()
        }
        self.load_state_dict({name: weights[name.removeprefix("stem.")] for name in self.state_dict()})

    def forward(self, images: Tensor) -> list[Tensor]:
        maps = [self.stem(images)]
        for stage in self.blocks:
            maps.append(stage(maps[-1]))
        return maps[2:]


class ShortMobileNet(MobileNet):
    """Without its last stage, which holds most of its weights."""

    widths = (64, 96)


ENCODERS: dict[str, type[Encoder]] = {"mobilenet": MobileNet, "short_mobilenet": ShortMobileNet}
