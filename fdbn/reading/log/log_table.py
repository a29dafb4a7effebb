"""A log's table on its way to a `Log`: first its rows and roles, then its labels and codes."""

import re
from collections.abc import Collection
from dataclasses import replace

import pyarrow as pa

from fdbn.common.progress import track
from fdbn.errors import InputError, listing
from fdbn.log import Log
from fdbn.reading.guessing import questions
from fdbn.reading.guessing.columns import closing_words
from fdbn.reading.guessing.endings import end_states, ending_questions
from fdbn.reading.guessing.futures import with_next_columns
from fdbn.reading.log import bins
from fdbn.reading.log.actions import binned_action, joined, with_empty_named
from fdbn.reading.log.coding import coded_log
from fdbn.reading.log.course import Course, course_of
from fdbn.reading.log.layouts import in_steps
from fdbn.reading.log.options import ReadingOptions, as_list, is_none
from fdbn.reading.log.order import ordered
from fdbn.reading.log.roles import assign_roles, describe
from fdbn.reading.log.sequence import transitions_of
from fdbn.reading.log.state import state_columns, variable_of
from fdbn.reading.tables.column import Column
from fdbn.reading.tables.numbers import ANY_GAP_WORD, chances, without_given, without_words
from fdbn.reading.tables.table import Table
from fdbn.reading.variables import Listing, gap_words_in, refuse_slips, unite, without_gaps
from fdbn.space import MISSING, Space, Variable


class LogTable:
    """A log whose variables are not final yet, since other tables may add to their values.

    `questions` are the doubts that must be settled by a flag before the log is used.
    """

    def __init__(self, table: Table, options: ReadingOptions) -> None:
        given = [] if is_none(options.missing) else as_list(options.missing)
        table.columns[:] = [without_given(column, given) for column in table.columns]
        self._gap_words = gap_words_in(table.columns) | table.origin.gap_words
        self._form = {"source": table.origin.form, "rows": f"{len(table):,}"}
        table, options = in_steps(table, options)
        self.origin, self._options = table.origin, options
        if not len(table):
            raise InputError(f"{self.origin.name} has no decision: every action is empty.")
        roles = assign_roles(table, options)
        questions.check_layout(table, roles, options)
        self._order = ordered(roles, options)
        if not len(self._order.rows):
            raise InputError(f"{self.origin.name} has no row with both an episode and a step.")
        if options.next is None:
            roles = with_next_columns(roles, self._order)
        self.names = list(roles.state)
        self.unused = [column.name for column in roles.unused]
        self.action_names = [column.name for column in roles.action]
        self.reward_names = [column.name for column in [roles.reward] if column]
        self._bins = bins.requests(options.bins, [*self.names, *self.action_names])
        self._roles = replace(roles, action=[binned_action(c, self._bins) for c in roles.action])
        self.actions = unite("action", [joined(self._roles.action)], []).labels
        self.sure_actions = [a for a in self.actions if not re.fullmatch(ANY_GAP_WORD, a)]
        self.questions: list[str] = []

    def _without_gaps(self, column: Column, listed: Collection[str]) -> Column:
        if self._options.missing is not None:
            return column
        return without_gaps(column, self._gap_words, listed)

    def settle(
        self, listings: dict[str, Listing], listed: Listing, priced: bool
    ) -> tuple[Space, Variable]:
        """The state variables and the actions, given what other tables list of each.

        `priced` says that there are reward tables.
        """
        roles, options = self._roles, self._options
        paid = bool(roles.reward or roles.cost or roles.outcome)
        if priced and (roles.cost or roles.outcome):
            raise InputError("Reward tables replace the log's rewards. Drop --cost and --outcome.")
        now, later = (
            {n: self._without_gaps(c, listings.get(n, Listing()).labels) for n, c in side.items()}
            for side in (roles.state, roles.next_state)
        )
        roles = self._roles = replace(roles, state=now, next_state=later)
        course = self._course(listed.labels)
        self._transitions = found = transitions_of(roles, options, course)
        if not len(found.rows):
            raise InputError(
                f"{self.origin.name} has no transitions. {' '.join(self.origin.notes)} A "
                "transition needs an action and a next state: check --action, --episode and "
                "--step. If nothing follows an episode's last decision, pass --ends terminated."
            )
        self._columns, doubts = state_columns(
            roles, options, course, found, self._action, {*listings, *self._bins}
        )
        roles = replace(roles, state={name: now[name] for name in self._columns})
        self.questions = [
            f"{self.origin.name}: {question}"
            for question in (
                *questions.action_questions(options, course, self._action),
                *(() if priced else questions.reward_questions(roles, options, course, listings)),
                *ending_questions(roles, options, course, self._action, paid or priced),
                *doubts,
            )
        ]
        del self._order, course
        variables = [
            variable_of(name, columns, listings.get(name, Listing()), self._bins, found)
            for name, columns in track(self._columns.items(), "Binning", len(self._columns))
        ]
        known = listed.variable.labels if listed.variable else ()
        return Space(tuple(variables)), unite("action", [self._action], listed.columns, known)

    def _course(self, listed: Collection[str]) -> Course:
        roles, options, order = self._roles, self._options, self._order
        action = joined([self._without_gaps(part, listed) for part in roles.action])
        refuse_slips([action], listed)
        course = course_of(roles, options, order, action.codes != MISSING)
        read = action
        if roles.panel and options.missing is None:
            action = without_words(action, closing_words(action, course, listed))
        if options.empty_action not in (None, "unknown"):
            action = with_empty_named(action, str(options.empty_action), course, roles.panel)
        if action is not read:
            course = course_of(roles, options, order, action.codes != MISSING)
        self._action = action
        if options.ends == "cut-off":
            return course
        ending, places = end_states(roles, course)
        if not places:
            return course
        self.origin.note(
            f"Took {listing(places)} as the end of an episode, as no decision is ever made there. "
            "If the record only stops there, pass --ends cut-off."
        )
        return course_of(roles, options, order, action.codes != MISSING, ending)

    def where(self, transition: int) -> str:
        return self.origin.at(self._transitions.rows[transition])

    def log(self, space: Space, actions: Variable) -> Log:
        """The log in codes. This uses up the table, to keep the peak of memory low."""
        found, roles = self._transitions, self._roles
        layout = self._form | describe(roles) | found.account
        mend = bool(roles.next_state and (roles.episode or roles.step))
        propensity = chances(roles.propensity)[found.rows] if roles.propensity else None
        del self._roles, roles
        pa.default_memory_pool().release_unused()
        log = coded_log(space, actions, self._columns, self._action, found, mend)
        return replace(log, layout=layout, propensity=propensity)
