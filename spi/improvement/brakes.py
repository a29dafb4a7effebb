"""Rules that hand a decision back where a policy would drive a number past all that the log shows.

A fitted policy defers there by itself. A rule such as "always keep" would go on for ever.
"""

from functools import reduce

import numpy as np

from fdbn.conditions import Condition
from fdbn.policy import AS_TODAY
from fdbn.rules import Rule
from spi.beliefs.beliefs import Beliefs
from spi.evaluation.logged import LogEstimate

# A number runs away if, in this outer share of its values, it moves outwards by this z.
EDGE, OUTWARDS = 0.02, 3


def braking_rules(check: LogEstimate, beliefs: Beliefs) -> list[Rule]:
    """None under a deadline, which stops a number about where it stopped in the log."""
    sample, space, found = check.sample, beliefs.log.space, list[Rule]()
    values = sample.situations.values
    if beliefs.objective.horizon:
        return found
    for x in (x for x, variable in enumerate(space.variables) if variable.edges is not None):
        for side, sign in ((1, ">"), (-1, "<")):
            now, later = side * values[: len(sample), x], side * values[sample.after, x]
            edge = (now >= np.nanquantile(now, 1 - EDGE)) & (sample.going > 0) & ~np.isnan(later)
            moves = (check.own * (later - now))[edge]
            if moves.sum() > OUTWARDS * np.linalg.norm(moves):
                name = space.names[x].replace('"', '""')
                when = Condition.parse(f'"{name}" {sign} {side * np.nanmax(now)}', space)
                bans = (ban for ban, _ in beliefs.limits.never)
                found.append((reduce(Condition.unless, bans, when), AS_TODAY))
    return found
