"""What the baseline's own preferences say about the actions.

The posterior sees transitions only. But a good baseline favours the better actions, also where the
log cannot tell them apart, so a policy that overrules it gains less than the draws say. How far its
log probabilities track the advantages is measured, and that becomes a Gaussian prior on each
advantage. For a baseline that knows nothing, the correction is zero.
"""

from dataclasses import dataclass

import numpy as np

from fdbn.common.arrays import Floats
from spi.constraints import advantages

# Probabilities below this are all read as the same "no".
FLOOR = 1e-3
MOST_CORRELATION = 0.95


def _preference(baseline: Floats) -> Floats:
    return advantages(np.log(baseline + FLOOR), baseline)


@dataclass(frozen=True)
class Hint:
    """Advantages have `variance`, and `correlation` with a preference of mean square `strength`."""

    variance: float = 1.0
    strength: float = 0.0
    correlation: float = 0.0

    @classmethod
    def of(cls, mean: Floats, spread: Floats, baseline: Floats, share: Floats) -> "Hint":
        """Fit to posterior advantages (state, action), in states that weigh `share` (state,)."""
        preference = _preference(baseline)
        # Only what the baseline does try can show whether its preferences are sound.
        weight = share[:, None] * np.sqrt(baseline * (1 - baseline).clip(0))
        known, unknown, strength, overlap, total = (
            float((weight * term).sum())
            for term in (mean**2, spread**2, preference**2, mean * preference, 1)
        )
        if min(known, strength) <= 1e-18 * total:
            return cls(strength=strength / max(total, 1e-300))
        # A posterior mean is shrunk by known / (known + unknown), which hides part of the overlap.
        correlation = overlap / known * np.sqrt((known + unknown) / strength)
        return cls(
            (known + unknown) / total,
            strength / total,
            float(np.clip(correlation, 0, MOST_CORRELATION)),
        )

    @property
    def secrets(self) -> float:
        """From 0 to 1: how strong the preferences are, times the part not seen to be sound.

        A small log cannot tell a wise baseline from a wilful one, and then understates the hint.
        """
        return (1 - self.correlation) * self.strength / (1 + self.strength)

    def shift(self, mean: Floats, spread: Floats, baseline: Floats) -> Floats:
        """How far the hint moves each posterior advantage (state, action)."""
        if not self.correlation:
            return 0 * mean
        prior = self.correlation * np.sqrt(self.variance / self.strength) * _preference(baseline)
        doubt = spread**2 / (self.variance * (1 - self.correlation**2))
        moved = (mean + doubt * prior) / (1 + doubt * self.correlation**2)
        return advantages(moved - mean, baseline)
