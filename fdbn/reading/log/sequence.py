"""Which of a log's rows are transitions, and what each of them earned."""

from dataclasses import dataclass, replace

import numpy as np

from fdbn import limits
from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.log import Clock
from fdbn.reading.log.course import Course, cells, zeros_written
from fdbn.reading.log.options import ReadingOptions
from fdbn.reading.log.order import ROW
from fdbn.reading.log.roles import Roles
from fdbn.reading.log.steps import numbering
from fdbn.space import MISSING


@dataclass(frozen=True)
class Transitions:
    """Each transition's row in the table, and what does not depend on labels.

    `next_rows` hold the next states: the same rows in the transition form, and in a panel the
    following ones, or `MISSING`. `openings` are the episodes' first rows. `account` says in words
    how the episodes end, and what the rewards add up to.
    """

    rows: Ints
    next_rows: Ints
    reward: Floats
    terminated: Bools
    episode: Ints
    step: Ints
    openings: Ints
    clock: Clock
    account: dict[str, str]


def transitions_of(roles: Roles, options: ReadingOptions, course: Course) -> Transitions:
    order, linked = course.order, course.linked
    kept = course.acted & (linked | course.terminated) if roles.panel else course.acted
    reward, in_file = _rewards(roles, options, course)
    _note_losses(roles, course, kept, reward)
    split = roles.episode is None and course.first.sum() > order.episode[-1] + 1
    step, clock = numbering(
        None if split else roles.step, order.time, order.unit, course.first, order.span
    )
    next_rows = (
        np.where(linked, np.roll(order.rows, -1), ROW(MISSING)) if roles.panel else order.rows
    )
    account = {
        "endings": f"{course.terminated.sum():,} terminated, {course.truncated.sum():,} marked as "
        f"cut off, {course.stops.sum():,} just stop and are taken as cut off"
    }
    if roles.reward or roles.cost or roles.outcome:
        total = np.nansum(reward[kept])
        account["rewards"] = f"add up to {in_file:,.10g} in the file, and {total:,.10g} as read"
    taken = slice(None) if kept.all() else kept
    found = Transitions(
        rows=order.rows[taken],
        next_rows=next_rows[taken],
        reward=reward[taken],
        terminated=course.terminated[taken],
        episode=(np.cumsum(course.first) - 1)[taken],
        step=step[taken],
        openings=order.rows[course.first],
        clock=clock,
        account=account,
    )
    if options.gaps == "hold" and roles.panel:
        return _held(found, np.where(linked, order.span, 1)[taken])
    return found


def _rewards(roles: Roles, options: ReadingOptions, course: Course) -> tuple[Floats, float]:
    """What the decision in each row earned, and the sum of all that the file pays."""
    origin, reward = roles.action[0].origin, course.written
    in_file = float(np.nansum(reward))
    idle = ~course.acted & (np.abs(reward) > 0)
    if options.late_reward:
        reward = np.where(course.linked, np.roll(reward, -1), np.nan)
        origin.note("Moved each reward one row up, to the decision that earned it.")
    elif idle.any():
        payoffs = idle & course.closing & (course.total(course.terminated) > 0)
        if (reward[payoffs] == np.roll(reward, 1)[payoffs]).all() and payoffs.sum() > 2:
            payoffs[:] = False  # They only repeat the last decision's.
        paid = course.terminated & (course.total(payoffs) > 0)
        payoff = course.total(np.where(payoffs, reward, 0))
        reward = np.where(paid, np.nan_to_num(reward) + payoff, reward)
        origin.count(payoffs.sum(), "closing row", "Paid the reward in {} to the last decision.")
        origin.count(
            (idle & ~payoffs).sum(), "row", "Did not use the reward in {} without an action."
        )
    if roles.outcome:
        values = cells(roles.outcome, course.order.rows) * (
            -1 if roles.outcome is roles.cost else 1
        )
        known = np.flatnonzero(~np.isnan(values))
        last = known[np.diff(course.run[known], append=-1) != 0]
        outcome = np.full(course.run[-1] + 1, np.nan)
        outcome[course.run[last]] = values[last]
        reward = zeros_written(reward) + np.where(course.final, outcome[course.run], 0)
        in_file += float(np.nansum(values)) if not options.wide else float(np.nansum(outcome))
    return reward, in_file


def _note_losses(roles: Roles, course: Course, kept: Bools, reward: Floats) -> None:
    lost, several = course.acted & ~kept, ~(course.fresh & course.final)
    for rows, noun, sentence in (
        (
            course.fresh & ~course.first,
            "ending",
            "Took the row after {} inside an episode as a fresh start.",
        ),
        (~course.acted & ~course.closing, "row", "No transition from {} without an action."),
        (lost & course.final, "row", "No transition from {} where the record stops."),
        (lost & ~course.final, "row", "No transition from {} before a skipped step."),
        (
            kept & ~course.linked & (roles.panel and (kept & several).any()),
            "row",
            "The next state is unknown in {} that terminated.",
        ),
        (
            kept & np.isnan(reward) & bool(roles.reward or roles.cost or roles.outcome),
            "row",
            "The reward is empty in {}.",
        ),
    ):
        roles.action[0].origin.count(rows.sum(), noun, sentence)


def _held(found: Transitions, spans: Ints) -> Transitions:
    """Each transition spread over its steps: the state and action hold, and share the reward."""
    limits.require(int(spans.sum()), limits.ROWS, "steps with --gaps hold", "Use a coarser step.")
    source = np.repeat(np.arange(len(spans)), spans)
    passed = np.arange(len(source)) - (np.cumsum(spans) - spans)[source]
    last = passed == spans[source] - 1
    return replace(
        found,
        rows=found.rows[source],
        next_rows=np.where(last, found.next_rows[source], found.rows[source]),
        reward=(found.reward / spans)[source],
        terminated=found.terminated[source] & last,
        episode=found.episode[source],
        step=found.step[source] + passed,
    )
