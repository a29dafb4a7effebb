"""One run, and the work that a worker does for a batch of runs on the same log."""

import threading
import time
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from threadpoolctl import threadpool_limits

from domains.everyday.process import Process
from fdbn.errors import InputError
from fdbn.learners import learn
from fdbn.log import Log
from fdbn.model import Model
from spi.studies import measures
from spi.studies.contestants import Offline, Online, Row
from spi.studies.fingerprint import Parcel, digest, versions
from spi.studies.log_sources import Parents, Recording, Truth, true_parents
from spi.studies.simulated import SimulatedTruth

KEPT_WORLDS = 4
# Episodes by which a model of a domain is scored, when no policy is.
HELD_OUT = 40
# A Dask worker has threads, but the thread limit, the CPU clock and the cache are the process's.
_LOCK = threading.Lock()
_WORLDS: dict[tuple[str, int, float], Truth | SimulatedTruth | Recording] = {}


@dataclass(frozen=True, eq=False)
class Run:
    """One `contestant` in one `arena`, at one size, once.

    `episodes` is the batch size of an offline run, and `checkpoints` the steps at which an online
    one is measured. Runs with the same `learning` on the same log learn the same model.
    """

    domain: str
    arena: Parcel
    algorithm: str
    contestant: Parcel
    learning: str
    episodes: int | None
    checkpoints: tuple[int, ...]
    repetition: int
    study_seed: int
    discount: float
    plan: bool

    def seed_for(self, *purpose: object) -> int:
        """A seed from the study's seed, the domain and the repetition, but never the algorithm."""
        return int(digest(self.study_seed, self.domain, self.repetition, *purpose)[:8], 16)

    @property
    def seed(self) -> int:
        """The seed of the log or, online, of the world and the agent."""
        return self.seed_for(self.episodes)

    @cached_property
    def key(self) -> str:
        """A digest of all that the run's rows depend on."""
        parcels = self.arena.fingerprint, self.contestant.fingerprint
        settings = self.episodes, self.checkpoints, self.repetition, self.discount, self.plan
        return digest(versions(), parcels, settings, self.study_seed, self.domain)


def perform(runs: list[Run], expected: dict[str, str]) -> list[tuple[str, list[Row]]]:
    """Each run's key and rows. The runs share one arena, size and repetition, and so one log."""
    if versions() != expected:
        other = [name for name, version in versions().items() if version != expected[name]]
        problem = InputError(f"A worker has another version of: {', '.join(other)}.")
        return [(run.key, failure(problem)) for run in runs]
    done = []
    batch = _Batch(runs[0])
    # One thread: workers would crowd each other, and sums would depend on the number of threads.
    with _LOCK, threadpool_limits(1):
        for run in runs:
            try:
                done.append((run.key, batch.measure(run)))
            except (Exception, SystemExit) as error:
                done.append((run.key, failure(error)))
    return done


def failure(error: BaseException) -> list[Row]:
    return [{"error": " ".join(f"{type(error).__name__}: {error}".split())}]


class _Batch:
    """What the runs of one repetition share: the world, the log and equal learners' models."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.models: dict[str, tuple[Model, float]] = {}

    @cached_property
    def arena(self) -> Truth | SimulatedTruth | Recording:
        run = self.run
        keys = [(run.arena.fingerprint, which, run.discount) for which in (-1, run.repetition)]
        for key in keys:
            if key in _WORLDS:
                return _WORLDS[key]
        arena = run.arena.open()
        if isinstance(arena, Recording):
            key = keys[0]
        else:
            key, world = keys[arena.varies], arena.make(run.repetition)
            arena = (SimulatedTruth if isinstance(world, Process) else Truth)(world, run.discount)
        if len(_WORLDS) >= KEPT_WORLDS:
            del _WORLDS[next(iter(_WORLDS))]
        _WORLDS[key] = arena
        return arena

    @cached_property
    def logs(self) -> tuple[Log, Log | None]:
        """The log to learn from, and the held-out one."""
        run, size = self.run, self.run.episodes or 0
        if isinstance(self.arena, Recording):
            return self.arena.split(size, run.seed_for("held out"), run.seed)
        if isinstance(self.arena, Truth):
            mdp = self.arena.mdp
            held_out = None if run.plan else mdp.simulate(HELD_OUT, run.seed_for("held out"))
            return mdp.simulate(size, run.seed), held_out
        if run.plan:
            return self.arena.world.simulate(size, run.seed), None
        # Read as one, so that both have the same bins.
        log = self.arena.world.simulate(size + HELD_OUT, run.seed)
        tested = log.first.cumsum() > size
        return log.take(~tested), log.take(tested)

    @cached_property
    def parents(self) -> Parents | None:
        if isinstance(self.arena, Recording):
            return None
        return true_parents(self.arena.mdp if isinstance(self.arena, Truth) else self.arena.world)

    def measure(self, run: Run) -> list[Row]:
        contestant = run.contestant.open()
        truth = self.arena if isinstance(self.arena, Truth) else None
        if isinstance(contestant, Online) and truth:
            return contestant.run(truth.mdp, run.checkpoints, run.seed)
        return [self._offline(run, contestant, truth)]

    def _offline(self, run: Run, contestant: Offline, truth: Truth | None) -> Row:
        log, held_out = self.logs
        seed = run.seed_for(run.episodes, "learner")
        learner = contestant.make(self.parents, seed)
        row: dict[str, Any] = {"transitions": len(log)}
        policy, start = None, time.process_time()
        if isinstance(self.arena, SimulatedTruth) and run.plan:
            result = contestant.result(learner, log, run.discount, seed)
            row |= {"verdict": result.summary["verdict"], "seconds": time.process_time() - start}
            return row | self.arena.performance(result.policy)
        if truth and run.plan and contestant.needs_improve(learner):
            model, policy, row["verdict"] = contestant.improve(learner, log, truth, seed)
        else:
            if run.learning not in self.models:
                self.models[run.learning] = learn(log, learner), time.process_time() - start
            model, learning = self.models[run.learning]
            start = time.process_time() - learning
            if truth and run.plan:
                policy, row["verdict"] = contestant.plan(model, truth), "unverified"
        row["seconds"] = time.process_time() - start
        row["known_share"] = measures.known_share(model, log.state)
        if self.parents:
            row |= measures.structure(model, self.parents)
            row |= measures.calibration(model, self.parents)
        if truth and policy is not None:
            row |= measures.performance(policy, truth)
        if held_out is not None:
            row["log_likelihood"] = measures.log_likelihood(model, held_out, len(log))
        return row
