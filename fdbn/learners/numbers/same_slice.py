"""Which variables move together with a number, and so may be its parents within a step."""

from collections.abc import Mapping

import networkx as nx
import numpy as np
from scipy.special import ndtri

from fdbn.assumptions.residuals import features
from fdbn.common.arrays import Floats
from fdbn.log import Log
from fdbn.space import MISSING

FALSE_LINKS = 0.01


def shocks_in_common(log: Log, errors: Mapping[int, Floats]) -> nx.Graph:
    """Links from each number in `errors`, weighted by a robust z statistic.

    Its error is set against the others', their squares, and the labelled variables' changes.
    """
    shocks = {x: e / (e.std() or 1) for x, e in errors.items()}
    parts = {x: np.column_stack([e, np.minimum(e**2, 9)]) for x, e in shocks.items()}
    parts |= {x: _changes(log, x) for x in range(len(log.space)) if x not in errors}
    owner = np.repeat(list(parts), [part.shape[1] for part in parts.values()])
    ours, others = np.column_stack(list(shocks.values())), np.hstack(list(parts.values()))
    others -= others.mean(axis=0)
    z = np.abs(ours.T @ others) / np.sqrt(ours.T**2 @ others**2 + 1e-300)
    links, numbers = nx.empty_graph(len(log.space)), list(shocks)
    found = np.argwhere(z > -ndtri(FALSE_LINKS / z.size))
    for i, j in sorted(found.tolist(), key=lambda at: z[*at]):
        if numbers[i] != owner[j]:
            links.add_edge(numbers[i], int(owner[j]), weight=z[i, j])
    return links


def _changes(log: Log, x: int) -> Floats:
    """A labelled variable's next value (row, feature), less what its last one predicts."""
    codes, last = log.next_state[:, x], log.state[:, x] + 1
    known = codes != MISSING
    described = features(codes, log.space.sizes[x])[codes] * known[:, None]
    counts = np.maximum(np.bincount(last, known), 1)
    means = np.column_stack([np.bincount(last, column) / counts for column in described.T])
    return (described - means[last]) * known[:, None]
