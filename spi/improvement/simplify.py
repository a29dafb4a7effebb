"""A change restated as a few plain rules, which are then certified as a policy of their own."""

from dataclasses import replace

import numpy as np

from fdbn.common.arrays import Floats
from fdbn.policy import AS_TODAY, Policy, completed
from fdbn.rules import Rule, Rules
from fdbn.situations import Situations
from spi.beliefs.brakes import Brake
from spi.evaluation.logged import LogEvaluator
from spi.improvement.certify import Candidate, Certificate, Standard, certify
from spi.improvement.picking import Leads
from spi.improvement.rule_search import find_rules
from spi.improvement.search import Attempt
from spi.results.change import MINOR, importances

MOST_RULES = 8
# What a closed action costs in a rule, in typical leads: near the support, and far outside it.
NEAR, FAR = 2, 30
PRICINGS, AIMS = 8, 3
# How far past a cap the estimated share of the rules may be.
SLACK = 1.03
CAUTION = 0.5


def simplified(
    attempt: Attempt, leads: list[Leads], checker: LogEvaluator, most: int, standard: Standard
) -> tuple[Certificate, bool]:
    """The certificate of the rules, and whether they keep to `most` and to the caps.

    Each fold checks rules found without it.
    """
    check = attempt.certificate.check
    # The rules will go some of the way from today's visits to the full policy's.
    visits = check.visits * (1 + check.ratio.clip(0, 5)) / 2
    shown = _telling(attempt.certificate.policy, check.sample.before)
    aim, caps = checker.beliefs.limits.shares, checker.beliefs.limits.shares
    for _ in range(AIMS):
        rules = _braked(leads[-1], shown, visits, checker, most, aim)
        shares = checker.check(rules).shares if (caps < 1).any() else 0 * caps
        if within := bool((shares <= SLACK * caps).all()):
            break
        # The rules' own visits took them past a cap, so the next ones aim lower.
        aim = aim * np.where(shares > caps, 0.95 * caps / shares.clip(1e-9), 1)
    folds = [
        checker.following(_braked(own, shown, visits, checker, most, aim)) for own in leads[:-1]
    ]
    found = checker.estimate(checker.values(folds)) if folds else None
    plain = certify([Candidate(rules, found)], checker, attempt.model, standard)
    return plain, within and len(rules.rules) <= most


def _telling(policy: Policy, situations: Situations) -> Situations:
    """`situations` without the columns on which `policy` hardly turns, so no rule names them."""
    importance = importances(situations, policy)
    *idle, timeless = importance <= MINOR * importance.max()
    codes, values = np.where(idle, 0, situations.codes), np.where(idle, 0, situations.values)
    return Situations(codes, values, situations.time * (not timeless))


def _braked(
    leads: Leads, shown: Situations, visits: Floats, checker: LogEvaluator, most: int, aim: Floats
) -> Rules:
    """`_rules`, after one that defers for each brake that they would run through."""
    beliefs, situations = checker.beliefs, checker.beliefs.sample.situations
    needed: list[Brake] = []
    first: list[Rule] = []
    while True:
        rules = _rules(leads, shown, visits, checker, most - len(first), aim)
        own = replace(rules, otherwise=None).at(situations)
        passed = [
            b for b in beliefs.brakes if b not in needed and (own * b.closes(situations)).any()
        ]
        needed += passed
        first = beliefs.limits.guarded((b.condition(rules.space), AS_TODAY) for b in needed)
        if not passed or len(first) + len(rules.rules) <= most:
            return replace(rules, rules=(*first, *rules.rules))


def _rules(
    leads: Leads, shown: Situations, visits: Floats, checker: LogEvaluator, most: int, aim: Floats
) -> Rules:
    beliefs, limits = checker.beliefs, checker.beliefs.limits
    space, actions, objective = beliefs.log.space, beliefs.log.actions, beliefs.objective
    situations = beliefs.sample.before
    lead = leads.lead - CAUTION * leads.spread
    typical = (
        np.average(np.where(leads.opens, lead, 0).max(axis=1).clip(0), weights=visits)
        + 1e-9 * np.abs(lead).max()
    )
    cost = typical * np.where(beliefs.practice.support.lacks(leads.today), FAR, NEAR)
    lead = np.where(leads.opens, lead, np.minimum(lead, 0) - cost)
    banning = leads.forbidden.any(axis=1)
    score = visits[banning] @ np.where(leads.forbidden, 0, lead)[banning]
    fallback = limits.fallback([actions[a] for a in np.lexsort((-leads.today.sum(axis=0), -score))])
    forced = Rules(space, actions, tuple(fallback)).at(situations)
    lead = lead - (forced * lead).sum(axis=1, keepdims=True)
    today, clock = completed(forced, leads.today), beliefs.log.clock if objective.timed else None

    def at(prices: Floats) -> tuple[Rules, Floats]:
        gain = visits[:, None] * (lead - prices + (today @ prices)[:, None])
        # A forbidden choice falls through to a later rule, so it is only just worse than none.
        gain[leads.forbidden] = -1e-9 * np.abs(gain).mean()
        found = find_rules(space, actions, clock, shown, gain, most - len(fallback))
        # Of two actions a ban leaves one, so it can go first and spare the others its condition.
        ordered = fallback + found if len(actions) == 2 else limits.guarded(found) + fallback
        rules = Rules(space, actions, tuple(ordered), None, objective.horizon)
        return rules, visits @ completed(rules.at(situations), leads.today) / visits.sum()

    prices, step = np.zeros(len(actions)), np.full(len(actions), 2 * typical)
    rules, shares = at(prices)
    passed = np.zeros(len(actions), dtype=bool)
    aim = aim + 1e-9
    best = rules if (shares <= aim).all() else None
    for round_ in range(0 if best else 2 * PRICINGS):
        if best and round_ >= PRICINGS:
            break
        # Each price doubles its stride until its cap holds, and then halves it. Prices that chase
        # each other may never all hold that way, so in the end they only rise.
        over, late = shares > aim, round_ >= PRICINGS
        passed |= ~over & (prices > 0)
        step *= np.where(passed & (not late), 0.5, np.where(over, 2, 1))
        prices = (prices + np.where(over, step, -step * (not late))).clip(0)
        rules, shares = at(prices)
        best = rules if (shares <= aim).all() else best
    return replace(best or rules, otherwise=beliefs.given)
