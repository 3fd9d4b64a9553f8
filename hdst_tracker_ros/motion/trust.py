"""Whether the image bears the gyro out, and if not, what is likely wrong."""

from __future__ import annotations

import cmath

LIMIT = 30.0
KEPT = 0.98
ENOUGH_TURNING = 1e-4
"""The sum of squared changes of the gyro's shift, in half-widths, from which its gain means something."""
WRONG_GAIN, WRONG_ANGLE, STILL = 1.5, 0.5, 0.3


class Trust:
    def __init__(self) -> None:
        self.log_odds = 1.0
        """That the motion is better predicted with the gyro than without."""
        self._last: tuple[complex, complex] | None = None
        self._product, self._energy = 0j, 0.0

    @property
    def holds(self) -> bool:
        return self.log_odds > 0 and self.problem is None

    @property
    def problem(self) -> str | None:
        gain = self._product / self._energy if self._energy > ENOUGH_TURNING else 1
        if abs(gain) < STILL:
            return "the image does not follow its turns, as with a gimbal, stabilisation or a wrong mounting"
        if abs(cmath.phase(gain)) > WRONG_ANGLE:
            return "the image turns about other axes than it does, so the mounting is wrong"
        if not 1 / WRONG_GAIN < abs(gain) < WRONG_GAIN:
            return f"the image moves {abs(gain):.1f} times as far as it says, as after a zoom or with wrong intrinsics"
        if self.log_odds < -LIMIT / 3:
            return "the image does not move as it says; check the mounting and the time offset"
        return None

    def weigh(self, log_ratio: float, shifts: tuple[complex, complex] | None) -> None:
        """Take one frame: the gyro's gain in log-likelihood, and the image centre's shift by it and as measured."""
        self.log_odds = min(max(KEPT * self.log_odds + min(max(log_ratio, -5.0), 5.0), -LIMIT), LIMIT)
        if shifts is not None and self._last is not None:
            # Changes from frame to frame leave out the bias and the drone's steady travel.
            said, seen = shifts[0] - self._last[0], shifts[1] - self._last[1]
            self._product = KEPT * self._product + seen * said.conjugate()
            self._energy = KEPT * self._energy + abs(said) ** 2
        self._last = shifts
