"""What a planner may ask of the dynamics."""

from abc import ABC, abstractmethod

from fdbn.common.arrays import Floats


class Chain(ABC):
    """The Markov chain P_π of one policy, at one discount γ."""

    @abstractmethod
    def values(self, rewards: Floats, guess: Floats | None = None) -> Floats:
        """V (state,) with V = rewards + γ·P_π·V. A `guess` near V may save work."""

    @abstractmethod
    def visits(self, start: Floats) -> Floats:
        """Discounted visits d (state,) with d = start + γ·P_πᵀ·d."""


class Operator(ABC):
    """The transitions among a list of states. Probability that terminates is simply lost."""

    @abstractmethod
    def expect(self, values: Floats) -> Floats:
        """The expected next value (state, action) of `values` (state,)."""

    @abstractmethod
    def push(self, weights: Floats) -> Floats:
        """The transpose: where `weights` (state, action) are one step later (state,)."""

    @abstractmethod
    def chain(self, policy: Floats, discount: float) -> Chain:
        """The chain of `policy` (state, action)."""
