"""Replays recorded tracks through the follower, so that gradients flow back through time."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hdst_tracker_ros.hdst import follower
from hdst_tracker_ros.hdst.follower import BOX, BOX_VARIANCE, DETECTION, MATCHED, NOISE, VELOCITY
from hdst_tracker_ros.training import rollout
from hdst_tracker_ros.training.follower_network import FollowerNetwork

LANES, STEPS = 256, 16


def lanes(steps: np.ndarray, rng: np.random.Generator) -> Tensor:
    """(time, rows, lanes): whole tracks end to end in random order, cut into lanes that run side by side."""
    serial = steps[rollout.SERIAL].astype(np.int64)
    order = np.argsort(rng.permutation(serial.max() + 1)[serial], kind="stable")
    count = min(LANES, max(len(order) // STEPS, 1))
    order = order[: len(order) // count * count].reshape(count, -1).T
    return torch.from_numpy(np.ascontiguousarray(steps.T[order].transpose(0, 2, 1)))


def follower_losses(network: FollowerNetwork, course: Tensor) -> Iterator[Tensor]:
    """One loss for every STEPS frames. The state carries on from each to the next."""
    newborn = course.new_tensor(follower.NEWBORN).unsqueeze(1).expand(-1, course.shape[2])
    state = newborn
    course[0, rollout.BORN] = 1
    # A lane starts in the middle of a track, whose past it lacks.
    settled = torch.arange(len(course), device=course.device) > 8
    counted = (course[:, rollout.BORN].cumsum(dim=0) > 1) | settled[:, None]
    for chunk, weight in zip(course.split(STEPS), counted.split(STEPS), strict=True):
        state, priors, states, estimates = state.detach(), [], [], []
        for step in chunk:
            seen = step[rollout.SEEN]
            state = follower.advance(torch, state, step[rollout.DT])
            state = torch.cat([state[: VELOCITY.stop] + step[rollout.CARRIED], state[VELOCITY.stop :]])
            state = torch.where(step[rollout.BORN] > 0, torch.cat([seen[DETECTION], newborn[BOX.stop :]]), state)
            priors.append(state[: NOISE.stop])
            state, estimate = follower.correct(torch, network, state, seen)
            states.append(state[BOX])
            estimates.append(estimate)
        stacked = (torch.stack(rows, dim=1) for rows in (priors, states, estimates))
        yield (_loss(chunk.transpose(0, 1), *stacked) * weight).mean()


def _loss(steps: Tensor, prior: Tensor, box: Tensor, estimate: Tensor) -> Tensor:
    seen, old = steps[rollout.SEEN], 1 - steps[rollout.BORN]
    present = ~steps[rollout.TRUE_BOX][0].isnan()
    truth = torch.where(present, steps[rollout.TRUE_BOX], box.detach())
    sides = torch.cat([truth[2:].exp(), torch.ones_like(truth[2:])])

    def misplacement(guess: Tensor) -> Tensor:
        """About 1 - IoU while that is small, and then ever less steep."""
        error = ((guess - truth) / sides).abs()
        return torch.log1p(2 * (torch.maximum(2 * error[:2], error[2:]) + 0.3 * error[2:]).sum(dim=0)) / 2

    published = estimate[follower.ESTIMATE]
    placing = misplacement(published) + 0.3 * misplacement(box) + 0.5 * misplacement(prior[BOX]) * old
    unit = follower.units(torch, truth)
    error = ((published.detach() - truth) / unit).abs() + 2e-3
    spread = (error * 2**0.5 / estimate[follower.SPREAD] + estimate[follower.SPREAD].log()).mean(dim=0)
    variance = prior[BOX_VARIANCE] + prior[NOISE] + 1e-4
    innovation = (seen[DETECTION] - prior[BOX].detach()) / unit
    surprise = (2.5 * torch.log1p(innovation**2 / (4 * variance)) + variance.log() / 2).mean(dim=0)

    owns = steps[rollout.OWNS] * present
    overlap = follower.overlaps(torch, published[:2] - truth[:2], published[2:].exp(), sides[:2])[0].detach()
    right = owns * ((overlap - 0.2) / 0.35).clamp(0, 1)
    judging = functional.binary_cross_entropy_with_logits(estimate[follower.CONFIDENCE], right, reduction="none")
    keeping = functional.binary_cross_entropy_with_logits(
        estimate[follower.ALIVE], steps[rollout.ALIVE], reduction="none"
    )
    return owns * (2 * placing + 0.02 * spread) + 0.04 * surprise * seen[MATCHED][0] * old + judging + 0.2 * keeping
