"""The default learner: a posterior over parent sets, shared CPDs and rows, with nothing to tune."""

from fdbn.learners.bayes.learner import Bayes

__all__ = ["Bayes"]
