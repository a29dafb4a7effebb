"""The same jobs in other libraries. Each function prepares its input and returns what to time."""

import logging
from functools import partial

import numpy as np
from default_learner import greedy_bic

from fdbn.model import Model

DISCOUNT = 0.99


def _slices(case):
    """Each action's rows, with the columns named as the networks' nodes."""
    names = {x: f"{x}_0" for x in case.names} | {f"next_{x}": f"{x}_1" for x in case.names}
    return {a: rows[list(names)].rename(columns=names) for a, rows in case.frame.groupby("action")}


def _agrum_networks(case):
    import pyagrum
    from pgmpy.readwrite import XMLBIFWriter

    networks = {}
    for action, network in case.world.model.networks().items():
        path = case.folder / f"peer-{action}.bifxml"
        path.write_text(str(XMLBIFWriter(network)))
        networks[action] = pyagrum.loadBN(str(path))
    return networks


def read_log(case):
    import pyagrum

    # Its database holds categories only, so it is spared the other columns.
    path = case.folder / "peer.csv"
    case.frame.drop(columns=["episode", "step"]).to_csv(path, index=False)
    return {"pyAgrum": lambda: pyagrum.BNLearner(str(path))}


def learn(case):
    from pgmpy.causal_discovery import ExpertKnowledge, HillClimbSearch

    logging.getLogger("pgmpy").setLevel(logging.ERROR)
    now, later = ([f"{x}_{t}" for x in case.names] for t in (0, 1))
    banned = [(a, b) for a in now + later for b in now + later if a in later or b in now]

    def hill_climb():
        for rows in _slices(case).values():
            knowledge = ExpertKnowledge(forbidden_edges=banned)
            search = HillClimbSearch(
                "bic-d", expert_knowledge=knowledge, return_type="dag", show_progress=False
            )
            search.fit(rows.astype("category"))

    peers = {"pyAgrum": partial(greedy_bic, case.frame, case.names)}
    return peers | ({"pgmpy": hill_climb} if len(case.frame) <= 10_000 else {})


def fit(case):
    import pyagrum
    from pgmpy.models import DiscreteBayesianNetwork

    networks, agrum = case.world.model.networks(), _agrum_networks(case)

    def with_pgmpy():
        for action, rows in _slices(case).items():
            DiscreteBayesianNetwork(networks[action].edges).fit(rows)

    def with_agrum():
        for action, rows in _slices(case).items():
            learner = pyagrum.BNLearner(rows, agrum[action])
            learner.useSmoothingPrior(1e-6).learnParameters(agrum[action].dag())

    return {"pgmpy": with_pgmpy, "pyAgrum": with_agrum}


def sample(case):
    import pyagrum
    from pgmpy.sampling import BayesianModelSampling

    network, agrum, rows = case.world.model.network("noop"), _agrum_networks(case), len(case.log)
    return {
        "pgmpy": lambda: BayesianModelSampling(network).forward_sample(rows, show_progress=False),
        "pyAgrum": lambda: pyagrum.BNDatabaseGenerator(agrum["noop"]).drawSamples(rows),
    }


def write(case):
    import pyagrum
    from pgmpy.readwrite import XMLBIFWriter

    networks, agrum = case.world.model.networks(), _agrum_networks(case)
    path = case.folder / "written.bifxml"
    return {
        "pgmpy": lambda: [path.write_text(str(XMLBIFWriter(n))) for n in networks.values()],
        "pyAgrum": lambda: [pyagrum.saveBN(network, str(path)) for network in agrum.values()],
    }


def read(case):
    import pyagrum
    from pgmpy.readwrite import XMLBIFReader

    paths = [str(case.folder / f"peer-{action}.bifxml") for action in _agrum_networks(case)]
    return {
        "pgmpy": lambda: [XMLBIFReader(path).get_model() for path in paths],
        "pyAgrum": lambda: [pyagrum.loadBN(path) for path in paths],
    }


def _ready_tensor(world):
    """QuantEcon's problem. Building its tensor is not timed."""
    from quantecon.markov import DiscreteDP

    model, size = world.model, world.space.size
    tensor = np.empty((size, len(model.actions), size))
    for k, (action, cpds) in enumerate(zip(model.actions, model.cpds, strict=True)):
        tensor[:, k] = Model(model.space, (action,), (cpds,)).transition_tensor()[0]
    # As a list of state-action pairs, its product is one matrix-vector call.
    states, actions = np.divmod(np.arange(size * len(model.actions)), len(model.actions))
    rewards = world.tabular.rewards.ravel()
    return DiscreteDP(rewards, tensor.reshape(-1, size), DISCOUNT, states, actions)


def solve(world):
    """Modified policy iteration is its fastest method here."""
    problem = _ready_tensor(world)
    return {"QuantEcon": lambda: problem.solve("modified_policy_iteration", epsilon=1e-6)}


def evaluate(world, policy):
    problem, actions = _ready_tensor(world), policy(world.space.states()).argmax(axis=1)
    return {"QuantEcon": lambda: problem.evaluate_policy(actions)}


def finite_horizon(world, horizon):
    from quantecon.markov import backward_induction

    problem = _ready_tensor(world)
    return {"QuantEcon": lambda: backward_induction(problem, horizon)}
