"""What a notebook shows for a log, a model, a network, a CPD, a policy and a comparison."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fdbn.common.arrays import Floats
from fdbn.cpd import CPD, Doubt
from fdbn.display.markup import choices, environment, overview
from fdbn.display.tables import excerpt, interval
from fdbn.errors import InputError
from fdbn.log import Log
from fdbn.model import Model
from fdbn.networks import from_networks
from fdbn.policy import Policy, SituatedPolicy, TablePolicy
from fdbn.situations import Situations
from fdbn.space import CODE, MISSING

if TYPE_CHECKING:
    from fdbn.comparison import Comparison

CPD_ROWS, CPD_COLUMNS = 64, 10
LISTED_ROWS = 15
DOUBTS = {Doubt.NONE: "yes", Doubt.FEW_DATA: "few data", Doubt.DISAGREEMENT: "disputed"}


def _render(name: str, **values: Any) -> str:
    return environment().get_template(f"{name}.html").render(values)


def log_html(log: Log) -> str:
    variables = []
    for variable, column in zip(log.space.variables, log.state.T, strict=True):
        counts = np.bincount(column[column != MISSING], minlength=variable.size)
        common = np.sort(np.argsort(-counts, kind="stable")[:6])
        shares = [(variable.labels[code], counts[code] / max(len(log), 1)) for code in common]
        variables.append((variable, shares, len(log) - int(counts.sum())))
    uses = np.bincount(log.action, minlength=len(log.actions))
    paid = ~np.isnan(log.reward)
    totals = np.bincount(log.action[paid], log.reward[paid], len(uses))
    rewarded = np.bincount(log.action[paid], minlength=len(uses))
    means = [
        total / count if count else None for total, count in zip(totals, rewarded, strict=True)
    ]
    actions = list(zip(log.actions, uses.tolist(), means, strict=True))
    return _render("log", log=log, variables=variables, actions=actions)


def model_html(model: Model, action: int | None = None) -> str:
    """All actions together, or the one with this code set against the others."""
    return _render("model", model=model, action=action, view=overview(model, action))


def network_html(network: Any, origin: tuple[Model, int] | None = None) -> str | None:
    """A pgmpy network as it now is, with its origin's evidence unless it has been edited.

    None, which a notebook takes for no display, if it is not a two-slice network.
    """
    name = f"{origin[0].actions[origin[1]]} (edited)" if origin else "a given action"
    try:
        current = from_networks({name: network})
    except InputError:
        return None
    if origin and current.space == origin[0].space:
        pairs = zip(current.cpds[0], origin[0].cpds[origin[1]], strict=True)
        if all(_same(*pair) for pair in pairs):
            return model_html(*origin)
    return model_html(current, 0)


def _same(first: CPD, second: CPD) -> bool:
    return first.parents == second.parents and np.allclose(first.table, second.table, 0, 1e-12)


def cpd_html(model: Model, action: int, variable: int) -> str:
    cpd, space = model.cpds[action][variable], model.space
    part = excerpt(space, cpd, CPD_ROWS)
    table = cpd.table[part.rows]
    # With many values, each row shows its own likeliest ones.
    wide = table.shape[1] > CPD_COLUMNS
    bounds = None if cpd.counts is None else interval(cpd.counts[part.rows])
    rows = []
    for k, row in enumerate(part.rows):
        codes = np.argsort(-table[k], kind="stable")[:5] if wide else np.arange(table.shape[1])
        rows.append(
            {
                "parents": part.labels[k],
                "cells": [
                    (code, table[k, code], bounds and (bounds[0][k, code], bounds[1][k, code]))
                    for code in codes
                ],
                "count": None if cpd.counts is None else cpd.counts[row].sum(),
                "known": DOUBTS[Doubt.NONE if cpd.doubt is None else Doubt(cpd.doubt[row])],
            }
        )
    return _render(
        "cpd",
        cpd=cpd,
        action=model.actions[action],
        others=[model.actions[a] for a in model.groups[variable][cpd] if a != action],
        variable=space.variables[variable],
        parents=[space.slot_name(slot) for slot in cpd.parents],
        rows=rows,
        wide=wide,
    )


def policy_html(policy: Policy) -> str:
    """A table's first rows, or any other policy's answers at random states and steps."""
    if isinstance(policy, TablePolicy):
        total, chances = len(policy.keys), policy.chances[:LISTED_ROWS]
        variables = [policy.space.variables[x] for x in policy.scope]
        columns = [
            (v.name, [v.labels[code] for code in codes])
            for v, codes in zip(variables, policy.keys[:LISTED_ROWS].T, strict=True)
        ]
    else:
        total, (columns, chances) = None, _examples(policy)
    frame = policy.frame(chances)
    rows = [
        ([cells[k] for _, cells in columns], p, choices(list(frame), p))
        for k, p in enumerate(frame.to_numpy())
    ]
    return _render(
        "policy",
        policy=policy,
        names=[name for name, _ in columns],
        actions=list(frame),
        rows=rows,
        total=total,
        # The answer must not be pushed off the page by the columns before it.
        wide=len(policy.actions) + len(columns) > CPD_COLUMNS,
    )


def _examples(policy: Policy) -> tuple[list[tuple[str, list[str]]], Floats]:
    """The columns that `policy` looks at, in some random situations, and its answers there."""
    space, clock, scope = policy.space, policy.clock, policy.depends_on()
    steps = (getattr(policy, "horizon", None) or LISTED_ROWS) if clock else 1
    sizes = [steps, *(size if x in scope else 1 for x, size in enumerate(space.sizes))]
    drawn = np.unique(
        np.random.default_rng(0).integers(sizes, size=(LISTED_ROWS, len(sizes))), axis=0
    )
    drawn = drawn[policy.covers(drawn[:, 1:].astype(CODE))]
    shown = Situations.of(space, drawn[:, 1:].astype(CODE), drawn[:, 0])
    columns = (
        [(clock.name, [f"{clock.first + t * clock.stride:.15g}" for t in shown.time])]
        if clock
        else []
    )
    for x in scope:
        variable = space.variables[x]
        if variable.edges is not None and isinstance(policy, SituatedPolicy):
            columns.append((variable.name, [f"{value:.10g}" for value in shown.values[:, x]]))
        else:
            columns.append((variable.name, [variable.labels[code] for code in shown.codes[:, x]]))
    return columns, policy.at(shown)


def rules_html(rules: Policy) -> str:
    return _render("rules", rules=rules)


def comparison_html(comparison: "Comparison") -> str:
    table = comparison.table
    wrong = table["missing"].map(len) + table["extra"].map(len)
    worst = table.assign(wrong=wrong).nlargest(LISTED_ROWS, ["wrong", "max_distance"])
    return _render("comparison", comparison=comparison, rows=worst.to_dict("records"))
