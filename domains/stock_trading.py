"""Stock Trading: buy and sell sectors whose stocks follow each other (Strehl et al. 2007)."""

from functools import partial

import numpy as np

from domains.building_blocks import at_least, binary_cpd, constant_cpd, softmax_baseline
from fdbn.cpd import CPD
from fdbn.mdp import MDP
from fdbn.model import Model
from fdbn.rewards import Rewards, Term
from fdbn.space import CODE, Space


def stock_trading(sectors: int = 3, stocks: int = 2, temperature: float = 2.0) -> MDP:
    """`stocks` counts the stocks in each sector. `temperature` is the baseline's."""
    at_least(1, sectors=sectors, stocks=stocks)
    names = [
        name
        for sector in range(sectors)
        for name in (f"own{sector}", *(f"stock{sector}_{k}" for k in range(stocks)))
    ]
    space = Space.of(dict.fromkeys(names, (0, 1)))
    owns = range(0, len(names), stocks + 1)
    idle: list[CPD] = []
    terms = []
    for own in owns:
        members = range(own + 1, own + 1 + stocks)
        idle.append(CPD(own, (own,), np.eye(2)))
        for stock in members:
            idle.append(
                binary_cpd(
                    space, stock, members, lambda up: 0.1 + 0.8 * np.mean(list(up.values()), axis=0)
                )
            )
            terms.append(Term((own, stock), np.array([[0.0, 0.0, -1.0, 1.0]])))
    trades = {
        f"{verb}{sector}": (*idle[:own], constant_cpd(space, own, owned), *idle[own + 1 :])
        for verb, owned in (("buy", 1), ("sell", 0))
        for sector, own in enumerate(owns)
    }
    return MDP(
        Model(space, (*trades, "noop"), (*trades.values(), tuple(idle))),
        Rewards(tuple(terms)),
        np.zeros((1, len(names)), dtype=CODE),
        make_baseline=partial(softmax_baseline, temperature=temperature),
    )
