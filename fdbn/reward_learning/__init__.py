"""Rewards and termination learned from a log, with their uncertainty."""

from fdbn.reward_learning.learner import RewardLearner

__all__ = ["RewardLearner"]
