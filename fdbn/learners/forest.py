"""A forest of scikit-learn's randomised trees, held as plain arrays so that it can be saved."""

from dataclasses import dataclass

import numpy as np

from fdbn.common.arrays import Floats, Ints
from fdbn.common.compiled import kernel
from fdbn.common.progress import track

TREES = 40
TREE_ROWS = 6_000
LEAF_ROWS = 8


@dataclass(frozen=True, eq=False)
class Forest:
    """By node: `links` (column, lower child, upper child), `cuts` and mean `shares`."""

    roots: Ints
    links: Ints
    cuts: Floats
    shares: Floats

    def __post_init__(self) -> None:
        # The compiled walk checks no bounds, and a file could hold anything.
        nodes, inner = len(self.cuts), self.links[:, 0] >= 0
        children = self.links[inner, 1:]
        onward = (children > np.flatnonzero(inner)[:, None]).all() and (children < nodes).all()
        rooted = ((self.roots >= 0) & (self.roots < nodes)).all()
        if not (onward and rooted and self.links.shape == (nodes, 3) and len(self.shares) == nodes):
            raise ValueError("expected trees")

    @classmethod
    def of(
        cls, inputs: Floats, targets: Floats, cluster: Ints, rng: np.random.Generator
    ) -> tuple["Forest", Floats]:
        """The forest, and its fit of `targets` (row, target) by trees blind to its cluster."""
        from sklearn.tree import ExtraTreeRegressor

        inputs = np.ascontiguousarray(inputs, dtype=np.float32)
        # Trees come in pairs, of which exactly one sees each cluster.
        halves = rng.random((TREES // 2, cluster.max() + 1)) < 0.5
        parts, unseen = [], np.zeros(targets.shape)
        for half in track(np.vstack([halves, ~halves]), "Growing trees"):
            rows = rng.permutation(np.flatnonzero(half[cluster]))[:TREE_ROWS]
            rows = rows if len(rows) else np.arange(len(targets))
            grower = ExtraTreeRegressor(
                min_samples_leaf=LEAF_ROWS, random_state=rng.integers(2**31)
            )
            tree = grower.fit(inputs[rows], targets[rows], check_input=False).tree_
            links = np.column_stack([tree.feature, tree.children_left, tree.children_right])
            shares = tree.value[:, :, 0].astype(np.float32)
            parts.append(cls(np.zeros(1, dtype=np.int64), links, tree.threshold.copy(), shares))
            unseen[~half[cluster]] += parts[-1](inputs[~half[cluster]])
        roots = np.cumsum([0, *(len(part.cuts) for part in parts[:-1])])
        links = np.vstack(
            [p.links + np.array([0, r, r]) for p, r in zip(parts, roots, strict=True)]
        )
        cuts, shares = (np.concatenate([getattr(p, n) for p in parts]) for n in ("cuts", "shares"))
        return cls(roots, links, cuts, shares), unseen / len(halves)

    def __call__(self, inputs: Floats) -> Floats:
        """The fit (row, target) for `inputs` (row, column)."""
        if self.links[:, 0].max() >= inputs.shape[1]:
            raise ValueError("expected the forest's columns")
        inputs = np.ascontiguousarray(inputs, dtype=np.float32)
        return _walk(self.roots, self.links, self.cuts, self.shares, inputs)


@kernel
def _walk(roots: Ints, links: Ints, cuts: Floats, shares: Floats, inputs: Floats) -> Floats:
    total = np.zeros((len(inputs), shares.shape[1]))
    for root in roots:
        for row in range(len(inputs)):
            node = root
            while links[node, 0] >= 0:
                node = links[node, 1 + (inputs[row, links[node, 0]] > cuts[node])]
            for k in range(shares.shape[1]):
                total[row, k] += shares[node, k]
    return total / len(roots)
