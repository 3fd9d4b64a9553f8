"""From a window and two templates to anchors: the places where the target may be."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from hdst_tracker_ros.anchorformer.architecture import GRID, LOOK, Architecture
from hdst_tracker_ros.training.anchorformer.encoders import ENCODERS
from hdst_tracker_ros.training.anchorformer.geometry import length, moved, scaled

POINTS = GRID * GRID
REACH = 0.55
"""A patch's outer points lie this many box sizes from its centre, just past the box's edges."""
OFF_PEAK = 2.5
"""The log odds that a cell forfeits as an anchor for having a better neighbour, so that weaker objects get theirs."""
HEAD = 32


class Anchors(NamedTuple):
    boxes: Tensor
    """(b, m, 4) centre and log size, in the window's units."""
    cues: Tensor
    """(b, m, 4) the log odds of the score, the IoU and the cell's own score, and its attention to the templates."""
    looks: Tensor
    """(b, m, LOOK) unit vectors."""
    patches: Tensor
    """(b, m, POINTS + 1, channels) each anchor as a template."""


class Cells(NamedTuple):
    """The first stage's answer for each cell of the coarse map."""

    scores: Tensor
    boxes: Tensor
    attention: Tensor
    tokens: Tensor


def _unit(vectors: Tensor) -> Tensor:
    return vectors / (length(vectors) + 1e-4)


class _Block(nn.Module):
    """The window's cells attend to each other and to the templates. A depthwise convolution gives them their places."""

    def __init__(self, width: int, side: int) -> None:
        super().__init__()
        self._side, self._heads = side, width // HEAD
        self.local = nn.Conv2d(width, width, 5, padding=2, groups=width)
        self.norm, self.query, self.key_value = (
            nn.LayerNorm(width),
            nn.Linear(width, width),
            nn.Linear(width, 2 * width),
        )
        self.out = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, tokens: Tensor, templates: Tensor) -> tuple[Tensor, Tensor]:
        tokens = tokens + _as_tokens(self.local(_as_map(tokens, self._side)))
        normal = self.norm(tokens)
        queries = (
            functional.linear(normal, self.query.weight * HEAD**-0.5, self.query.bias * HEAD**-0.5)
            .unflatten(2, (self._heads, HEAD))
            .transpose(1, 2)
        )
        keys, values = (
            self.key_value(torch.cat([templates, normal], 1)).unflatten(2, (2 * self._heads, HEAD)).chunk(2, 2)
        )
        attention = (queries @ keys.permute(0, 2, 3, 1)).softmax(-1, dtype=queries.dtype)
        tokens = tokens + self.out((attention @ values.transpose(1, 2)).transpose(1, 2).flatten(2))
        return tokens + self.mlp(tokens), attention


def _as_map(tokens: Tensor, side: int) -> Tensor:
    return tokens.unflatten(1, (side, side)).permute(0, 3, 1, 2)


def _as_tokens(maps: Tensor) -> Tensor:
    return maps.permute(0, 2, 3, 1).flatten(1, 2)


class Backbone(nn.Module):
    """A dense first stage proposes boxes. A second compares each with the templates, point by point, and mends it."""

    cells: Tensor
    middle: Tensor
    fine_places: Tensor
    spokes: Tensor
    regions: Tensor

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        channels, width, span = architecture.channels, architecture.width, architecture.span
        self.architecture, self.side = architecture, architecture.window // 16
        self.encoder = ENCODERS[architecture.encoder]()
        first, second, *third = self.encoder.widths
        self.from_second, self.from_first = nn.Conv2d(second, width, 1), nn.Conv2d(first, channels, 1)
        self.from_third = nn.Conv2d(third[0], width, 1) if third else None
        self.to_fine = nn.Conv2d(width, channels, 1)
        self.smooth = nn.Sequential(
            nn.Conv2d(channels, channels, 3, padding=1, groups=channels, bias=False),
            nn.BatchNorm2d(channels),
            nn.ReLU(),
            nn.Conv2d(channels, channels, 1, bias=False),
            nn.BatchNorm2d(channels),
        )
        self.colour = nn.Sequential(nn.Conv2d(3, 16, 1), nn.ReLU(), nn.AvgPool2d(2), nn.Conv2d(16, channels, 1))
        self.coarse_norm = nn.BatchNorm2d(width)
        self.from_likeness = nn.Linear(4 * 2 * POINTS, width)
        self.from_facts, self.pointer = nn.Linear(2, width), nn.Parameter(torch.randn(width))
        self.from_template = nn.Linear(channels, width)
        self.template_places = nn.Parameter(0.3 * torch.randn(2 * POINTS, width))
        self.blocks = nn.ModuleList(_Block(width, self.side) for _ in range(architecture.blocks))
        self.norm = nn.LayerNorm(width)
        self.head = nn.Sequential(nn.Conv2d(width, 48, 3, padding=1), nn.ReLU(), nn.Conv2d(48, 5, 1))
        self.describe, self.compare = nn.Linear(channels, 16), nn.Linear(2 * POINTS, 16, bias=False)
        self.agree = nn.Linear(channels, 16, bias=False)
        self.judge = nn.Sequential(
            nn.Linear(16 * POINTS + width + 6, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        )
        self.verdict = nn.Linear(width, 6)
        self.traits, self.embedding = nn.Linear(channels, 48), nn.Linear(3 * 48, LOOK)
        self.from_looks = nn.Linear(2, width, bias=False)
        with torch.no_grad():
            self.head[-1].bias.copy_(torch.tensor([-4.0, 0, 0, 0, 0]))  # type: ignore[operator]
            self.verdict.weight.mul_(0.1)

        def places(stride: int) -> Tensor:  # A strided convolution centres its cell on the first of its pixels.
            return (torch.arange(0, architecture.window, stride) + 0.5) * (span / architecture.window) - span / 2

        cells = torch.stack(torch.meshgrid(places(16), places(16), indexing="xy"), -1).flatten(0, 1)
        self.register_buffer("cells", cells, persistent=False)
        self.register_buffer("middle", (-3 * cells.square().sum(-1, keepdim=True)).exp(), persistent=False)
        self.register_buffer("fine_places", places(8), persistent=False)
        self.register_buffer("spokes", torch.linspace(-REACH, REACH, GRID), persistent=False)
        down = self.spokes - torch.tensor([[0], [-0.25], [0.25]])
        regions = (-14 * (down[:, :, None] ** 2 + self.spokes**2)).flatten(1).softmax(-1)
        self.register_buffer("regions", regions, persistent=False)

    def forward(self, window: Tensor, templates: Tensor, hint: Tensor) -> Anchors:
        """`window` is (b, pixels, pixels, 3) BGR, and `templates` are the first and the latest patch.

        `hint` is (b, 6): a box, then 1 to make it the first anchor's, then 1 to seek the object at the window's
        centre when the templates are zeros.
        """
        box, given, pointing = hint[:, None].split([4, 1, 1], -1)
        coarse, fine = self.encode(window)
        anchors = self.refine(fine, templates, self.choose(self.propose(coarse, fine, templates, pointing)))
        first = given * (torch.arange(self.architecture.anchors, device=hint.device) == 0)[:, None]
        return self.recut(fine, anchors._replace(boxes=anchors.boxes + first * (box - anchors.boxes)))

    def recut(self, fine: Tensor, anchors: Anchors) -> Anchors:
        """Take the patches and embeddings again from the mended boxes, which are far steadier than the proposals."""
        patches = self.cut(fine, anchors.boxes.detach())
        return anchors._replace(looks=self.embed(patches), patches=patches)

    def load_imagenet(self) -> None:
        self.encoder.load_imagenet()
        with torch.no_grad():  # Windows are BGR.
            first = next(self.encoder.parameters())
            first.copy_(first.flip(1))

    def encode(self, window: Tensor) -> tuple[Tensor, Tensor]:
        """Tokens at stride 16, and unit features at stride 8."""
        images = (window.float() * (1 / 57.6) - 2).permute(0, 3, 1, 2)
        first, second, *third = self.encoder(images)
        coarse = self.from_second(second)
        if self.from_third is not None:
            coarse = coarse + functional.interpolate(self.from_third(*third), scale_factor=2.0)
        coarse = self.coarse_norm(coarse)
        fine = self.smooth(self.from_first(first) + functional.interpolate(self.to_fine(coarse), scale_factor=2.0))
        # ImageNet's features care little for colour, which outlasts any change of viewpoint.
        fine = fine + self.colour(functional.avg_pool2d(images, 4, 4, 1))
        return _as_tokens(coarse), _unit(_as_tokens(fine))

    def propose(self, coarse: Tensor, fine: Tensor, templates: Tensor, pointing: Tensor) -> Cells:
        points, aspects = _points_and_aspects(templates)
        likeness = (fine @ (4 * points).transpose(1, 2) - 1).relu()
        likeness = likeness.reshape(-1, self.side, 2, self.side, 4 * POINTS).transpose(2, 3)
        tokens = coarse + self.from_likeness(likeness.reshape(-1, self.side**2, 8 * POINTS))
        tokens = tokens + (self.from_facts(aspects) + pointing * self.middle * self.pointer)
        memory = 4 * self.from_template(points) + self.template_places
        for block in self.blocks:
            tokens, attention = block(tokens, memory)
        tokens = self.norm(tokens)
        scores, steps, logs = _as_tokens(self.head(_as_map(tokens, self.side))).float().split([1, 2, 2], -1)
        boxes = torch.cat([self.cells + 0.3 * steps, (0.5 * logs).clamp(-3, 2)], -1)
        return Cells(scores, boxes, attention[:, 0, :, : 2 * POINTS].sum(-1, keepdim=True), tokens)

    def choose(self, cells: Cells) -> Cells:
        """The best cells, peaks first."""
        scores = _as_map(cells.scores, self.side)
        ranks = scores - OFF_PEAK * (scores < functional.max_pool2d(scores, 3, 1, 1))
        best = ranks.flatten(1).topk(self.architecture.anchors).indices[..., None]
        picks = (best == torch.arange(self.side**2, device=best.device)).float()
        with torch.autocast(best.device.type, enabled=False):
            chosen = picks @ torch.cat([part.float() for part in cells], -1)
        return Cells(*chosen.split([int(part.shape[-1]) for part in cells], -1))

    def cut(self, fine: Tensor, boxes: Tensor) -> Tensor:
        """The patch of each of (b, m, 4) boxes, by bilinear weights along each axis."""
        side, count, channels = 2 * self.side, boxes.shape[1], self.architecture.channels
        centre, logs = boxes[..., None].split(2, -2)
        distances = (centre + logs.exp() * self.spokes)[..., None] - self.fine_places
        across, down = (1 - distances.abs() * (side / self.architecture.span)).relu().split(1, 2)
        rows = down.reshape(-1, count * GRID, side) @ fine.reshape(-1, side, side * channels)
        points = (across @ rows.reshape(-1, count, GRID, side, channels)).flatten(2, 3)
        aspect = (logs[:, :, :1] - logs[:, :, 1:]).expand(-1, -1, 1, channels)
        return torch.cat([points.float(), aspect], 2)

    def embed(self, patches: Tensor) -> Tensor:
        """From the mean traits of a patch's middle, top and bottom, so that pose and background matter little."""
        return _unit(
            self.embedding((self.regions @ scaled(self.traits, (4, patches[:, :, :POINTS])).relu()).flatten(2)).float()
        )

    def refine(self, fine: Tensor, templates: Tensor, chosen: Cells) -> Anchors:
        boxes, count = chosen.boxes.detach(), chosen.boxes.shape[1]
        patches, (known, aspects) = self.cut(fine, boxes), _points_and_aspects(templates)
        points = 4 * patches[:, :, :POINTS]
        likeness = (points.flatten(1, 2) @ known.transpose(1, 2) - 1).relu().unflatten(1, (count, POINTS))
        agreement = points * (3 * (templates[:, :1, :POINTS] + templates[:, 1:, :POINTS]))
        features = (self.describe(points) + self.compare(likeness) + self.agree(agreement)).relu().flatten(2)
        facts = torch.cat([boxes[..., 2:], aspects - patches[:, :, POINTS, :1]], -1)
        looks, known_looks = self.embed(torch.cat([patches, templates], 1)).split([count, 2], 1)
        hidden = self.judge[0](torch.cat([features, chosen.tokens, facts, facts[..., 2:4].abs()], -1))
        hidden = self.judge[1:](hidden + self.from_looks(6 * looks @ known_looks.transpose(1, 2) - 4))
        with torch.autocast(boxes.device.type, enabled=False):
            change, odds = self.verdict(hidden.float()).split([4, 2], -1)
        cues = torch.cat([odds, chosen.scores, chosen.attention], -1)
        return Anchors(moved(boxes, 0.2 * change.clamp(-5, 5)), cues, looks, patches)


def _points_and_aspects(templates: Tensor) -> tuple[Tensor, Tensor]:
    return templates[:, :, :POINTS].flatten(1, 2), templates[:, :, POINTS, :1].transpose(1, 2)
