"""The rows of the speed table. Inputs are built when a row first needs them, and are not timed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np
import speed_peers as peers
from default_learner import uniform_log
from improve_speed import table as numbers_table
from scale_worlds import DATA, random_network
from speed_measure import call, command, process

import domains
import fdbn
import spi
from fdbn.storage.tables import reward_tables, write_csv

SOLVE = "import domains, spi; spi.solve(domains.make('sysadmin', machines=int(sys.argv[1])))"


@dataclass(frozen=True)
class Row:
    """`ours` measures the job. `peers` prepares the others' measurements, by library."""

    name: str
    size: str
    ours: Callable
    peers: Callable = dict


class Case:
    """SysAdmin under the uniform policy, and all that is made from its log."""

    def __init__(self, folder, machines, rows):
        self.machines, self.rows = machines, rows
        self.size = f"{machines} machines, {rows:,} rows"
        self.world = domains.make("sysadmin", machines=machines)
        self.names = self.world.space.names
        self.folder = folder / f"{machines}-{rows}"
        self.folder.mkdir()

    def written(self, name, write):
        write(self.folder / name)
        return self.folder / name

    log = cached_property(lambda c: uniform_log(c.world, c.rows))
    frame = cached_property(lambda c: c.log.frame())
    states = cached_property(lambda c: c.frame[list(c.names)])
    model = cached_property(lambda c: fdbn.learn(c.log))
    networks = cached_property(lambda c: c.model.networks())
    result = cached_property(lambda c: spi.improve(c.log, "uniform", c.world.rewards))
    best = cached_property(lambda c: spi.solve(c.world).policy)
    table = cached_property(lambda c: reward_tables(c.world.rewards, c.log.space, c.log.actions))
    csv = cached_property(lambda c: c.written("log.csv", partial(write_csv, c.frame)))
    states_csv = cached_property(lambda c: c.written("states.csv", partial(write_csv, c.states)))
    rewards_csv = cached_property(lambda c: c.written("rewards.csv", partial(write_csv, c.table)))
    saved = cached_property(lambda c: c.written("model.fdbn", c.model.save))
    out = cached_property(lambda c: c.written("result", c.result.save))
    exported = cached_property(lambda c: c.written("networks", c.model.export))


def python(name, size, work, inputs=tuple, others=dict):
    """A row for `work(*inputs())`."""
    return Row(
        name,
        size,
        lambda: call(partial(work, *inputs())),
        lambda: {library: partial(call, peer) for library, peer in others().items()},
    )


def function_rows(c):
    def row(name, work, *needs, peer=None):
        others = partial(peer, c) if peer else dict
        return python(name, c.size, work, lambda: [getattr(c, need) for need in needs], others)

    def learned(learner, **options):
        return lambda frame: fdbn.learn(frame, learner, **options).networks()

    def sampled(log):
        return c.world.model.sample(log.state, log.action, np.random.default_rng(0))

    parents = c.world.model.structure()
    yield row("fdbn.read_log", fdbn.read_log, "csv", peer=peers.read_log)
    yield row("fdbn.inspect_log", fdbn.inspect_log, "csv")
    yield row("fdbn.learn, to networks", learned("bayes"), "frame", peer=peers.learn)
    known = learned("known-parents", parents=parents)
    yield row("fdbn.learn, known-parents", known, "frame", peer=peers.fit)
    for name in ("sl", "k-meteorologists", "ssla"):
        degree = {} if name == "ssla" else {"in_degree": 3}
        yield row(f"fdbn.learn, {name}", partial(fdbn.learn, learner=name, **degree), "log")
    yield row("model.networks", fdbn.Model.networks, "model")
    yield row("fdbn.from_networks", fdbn.from_networks, "networks")
    yield row("fdbn.compare", lambda model: fdbn.compare(model, c.world), "model")
    yield row("model.save", lambda model: model.save(c.folder / "m"), "model", peer=peers.write)
    yield row("fdbn.load", fdbn.load, "saved", peer=peers.read)
    yield row("model.export", lambda m: m.export(c.folder / "e"), "model", peer=peers.write)
    yield row("fdbn.import_networks", fdbn.import_networks, "exported", peer=peers.read)
    yield row("model.sample", sampled, "log", peer=peers.sample)
    yield row("mdp.simulate", lambda: uniform_log(c.world, c.rows))
    yield row("spi.improve", lambda log: spi.improve(log, "uniform", c.world.rewards), "log")
    yield row("spi.improve, log alone", spi.improve, "log")
    paper = partial(spi.improve, baseline="uniform", rewards=c.world.rewards, parents=parents)
    yield row("spi.improve, spibb", paper, "log")
    yield row("policy.probabilities", lambda r, s: r.policy.probabilities(s), "result", "states")
    yield row("result.save", lambda result: result.save(c.folder / "r"), "result")


def planning_rows(machines):
    world, size = domains.make("sysadmin", machines=machines), f"{machines} machines"

    def afresh(work, *arguments, **options):
        return work(replace(world), *arguments, **options)

    def best():
        return [spi.solve(world).policy]

    yield python("spi.solve", size, partial(afresh, spi.solve), others=partial(peers.solve, world))
    if machines <= 12:
        horizon = partial(peers.finite_horizon, world, 20)
        yield python(
            "spi.solve, 20 steps", size, partial(afresh, spi.solve, horizon=20), tuple, horizon
        )
        evaluate = partial(afresh, spi.evaluate)
        yield python("spi.evaluate", size, evaluate, best, lambda: peers.evaluate(world, *best()))
        yield python("model.transition_tensor", size, world.model.transition_tensor)


def command_rows(c):
    def row(*words):
        def run():
            line = [word(c) if callable(word) else word for word in words]
            return command(*line)

        return Row(f"fdbn {words[0]}", c.size, run)

    def out(name):
        return "--out", c.folder / f"command-{name}"

    world = "sysadmin", "--machines", c.machines
    yield row("simulate", *world, "--episodes", c.rows // 40, *out("simulate"))
    yield row("inspect", lambda c: c.csv)
    yield row("improve", lambda c: c.csv, *out("improve"))
    yield row("act", lambda c: c.out, lambda c: c.states_csv)
    yield row("evaluate", "sysadmin", lambda c: c.out / "policy.csv", *world[1:])
    yield row("learn", lambda c: c.csv, *out("learn"))
    yield row("show", lambda c: c.saved)
    yield row("export", lambda c: c.saved, *out("export"))
    yield row("import", lambda c: c.exported, *out("import"))
    yield row("plan", lambda c: c.saved, "--rewards", lambda c: c.rewards_csv, *out("plan"))


def everyday_rows(folder, rows):
    """The jobs on raw numbers, each as a call and as a command."""
    size, folder = f"12 numbers, {rows:,} rows", folder / f"numbers-{rows}"
    folder.mkdir()
    log, out, rules = folder / "log.csv", folder / "result", folder / "result" / "rules.csv"
    frame = numbers_table(rows, 12, False, seed=7)

    @cache
    def ready():
        frame.to_csv(log, index=False)
        spi.improve(frame).save(out)
        return ()

    def both(name, work, *words):
        yield python(name, size, work, ready)
        yield Row(f"{name}, command", size, lambda: command(*ready(), *words))

    def improving(name, *flags, **options):
        work = partial(spi.improve, frame, **options)
        return both(name, work, "improve", log, *flags, "--out", folder / "other")

    yield from both("inspect numbers", partial(fdbn.inspect_log, log), "inspect", log)
    yield from both(
        "learn numbers", partial(fdbn.learn, frame), "learn", log, "--out", folder / "m"
    )
    yield from improving("improve numbers")
    yield from improving("improve numbers, deadline", "--horizon", 20, horizon=20)
    yield from improving("improve numbers, cap", "--at-most", "1=0.2", at_most="1=0.2")
    judging = "assess", log, "--policy", rules, "--out", folder / "judged"
    yield from both("assess numbers", partial(spi.assess, frame, rules), *judging)
    yield from both(
        "act on numbers", lambda: spi.load(out).policy.probabilities(frame), "act", out, log
    )


def rows(folder, huge):
    small, large = Case(folder, 9, 2000), Case(folder, 12, 200_000)
    for pair in zip(function_rows(small), function_rows(large), strict=True):
        yield from pair
    for count in (8000, 400_000):
        yield from (r for r in function_rows(Case(folder, 9, count)) if "to networks" in r.name)
    for machines in (9, 12, 13) if huge else (9, 12):
        yield from planning_rows(machines)
    for machines in (16, 20) if huge else (16,):
        yield Row(
            "spi.solve, with imports", f"{machines} machines", partial(process, SOLVE, machines)
        )
    yield python("spi.solve, approximate", "50 machines", spi.solve, lambda: [random_network()])
    for agent in ("thompson", "factored-rmax"):
        explore = partial(spi.explore, domains.make("stock-trading"), agent, 3000)
        yield python(f"spi.explore, {agent}", "Stock Trading, 3,000 steps", explore)

    for count in (5000, 50_000):
        yield from everyday_rows(folder, count)

    yield Row("fdbn --help", "", partial(command, "--help"))
    yield Row("fdbn demo", "", partial(command, "demo"))
    for pair in zip(command_rows(small), command_rows(large), strict=True):
        yield from pair
    explore = partial(command, "explore", "stock-trading", "--steps", 3000, "--out", folder / "run")
    yield Row("fdbn explore", "Stock Trading, 3,000 steps", explore)
    study = partial(command, "study", "safe-improvement", "--quick", "--out", folder / "study")
    yield Row("fdbn study", "safe-improvement --quick", study)
    if (log := DATA / "rddl_sysadmin_5" / "log_500.csv.gz").exists():
        options = "--baseline", "uniform", "--discount", 0.95, "--out", folder / "thirty"
        yield Row(
            "fdbn improve", "30 machines, 20,000 rows", partial(command, "improve", log, *options)
        )
    if huge:
        for count in (10**6, 10**7):
            case = Case(folder, 20, count)
            yield from (r for r in command_rows(case) if r.name == "fdbn learn")
