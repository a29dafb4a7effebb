"""Untuned fitted Q, as a practitioner would write it: the peer of `everyday.py`.

`linear(table)` and `boosted(table)` give a function from states to probabilities by action.
"""

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge

ROLES = ("episode", "step", "action", "reward", "terminated")
ITERATIONS = 30


def linear(table, discount=0.99):
    """Ridge regression on the columns, the action, and their products."""

    def design(x, chosen):
        return np.hstack([x, chosen, (x[:, :, None] * chosen[:, None]).reshape(len(x), -1)])

    return fitted_q(table, Ridge, design, discount)


def boosted(table, discount=0.99):
    """Gradient boosting on the columns and the action."""

    def model():
        return HistGradientBoostingRegressor(random_state=0)

    return fitted_q(table, model, lambda x, chosen: np.hstack([x, chosen]), discount)


def fitted_q(table, model, design, discount):
    """One fit per step, backwards, under a deadline. Otherwise `ITERATIONS` fits on all rows."""
    table = table.dropna(subset="reward")
    columns = [c for c in table if c not in ROLES and not c.startswith("next_")]
    if f"next_{columns[0]}" in table:
        following = table[[f"next_{c}" for c in columns]].set_axis(columns, axis=1)
    else:
        following = table.groupby("episode")[columns].shift(-1)
    dummies = pd.get_dummies(table[columns], dtype=float)
    mean, spread = dummies.mean(), dummies.std().replace(0, 1)

    def features(states):
        wide = pd.get_dummies(states[columns], dtype=float)
        wide = wide.reindex(columns=dummies.columns, fill_value=0)
        return np.nan_to_num((wide.to_numpy(float) - mean.to_numpy()) / spread.to_numpy())

    taken, actions = pd.factorize(table["action"], sort=True)
    one_hot = np.eye(len(actions))

    def values(fit, x):
        every = design(np.repeat(x, len(actions), axis=0), np.tile(one_hot, (len(x), 1)))
        return fit.predict(every).reshape(len(x), -1)

    x, after = design(features(table), one_hot[taken]), features(following)
    step, reward, ended = (table[c].to_numpy() for c in ("step", "reward", "terminated"))
    last = step.max()
    deadline = ended[step == last].all()
    rounds = [step == t for t in range(last, -1, -1)] if deadline else [slice(None)] * ITERATIONS
    fits = []
    for rows in rounds:
        ahead = values(fits[0], after[rows]).max(axis=1) if fits else 0
        fits.insert(0, model().fit(x[rows], reward[rows] + discount * (1 - ended[rows]) * ahead))

    def policy(states):
        x, chosen = features(states), np.zeros(len(states), dtype=int)
        steps = np.minimum(states["step"].to_numpy(), last) * deadline
        for t in np.unique(steps):
            chosen[steps == t] = values(fits[t], x[steps == t]).argmax(axis=1)
        return pd.DataFrame(one_hot[chosen], states.index, actions)

    return policy
