"""Rewards and termination learned from a log, with their uncertainty."""

from fdbn.learners.rewards.learner import RewardLearner

__all__ = ["RewardLearner"]
