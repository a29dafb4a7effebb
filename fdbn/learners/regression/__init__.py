"""One sparse regression on raw values, for rewards, action values, behaviour and numbers' CPDs.

Its groups are each column's line, bend, wiggle and levels, the products of two columns' groups, and
each of those times a contrast between actions. Every group has its own prior variance, which is set
by marginal likelihood from the Gram matrix, and most are 0.
"""

from fdbn.learners.regression.design import Design, Group
from fdbn.learners.regression.expansion import Expansion, Surface
from fdbn.learners.regression.selection import Selection, regress, select, with_pairs

__all__ = [
    "Design",
    "Expansion",
    "Group",
    "Selection",
    "Surface",
    "regress",
    "select",
    "with_pairs",
]
