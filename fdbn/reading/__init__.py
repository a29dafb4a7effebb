"""Reading logs, and policy, reward, state and parents files.

A source becomes a `Table` of factorised columns (`tables/`). In `log/`, its columns get their
`roles`, and its rows their `order`, `course` and `sequence`. All that is inferred or asked on the
way is in `guessing/`. Then `inputs` unites the log's labels with those of the `policies` and
`rewards` tables, and only then does anything become codes.
"""

from fdbn.reading.inputs import Inputs, read_inputs, read_log, read_policy, read_rewards
from fdbn.reading.inspection import Inspection, inspect_log
from fdbn.reading.log.options import LOG_OPTIONS
from fdbn.reading.parents import read_json, read_parents
from fdbn.reading.states import read_states

__all__ = [
    "LOG_OPTIONS",
    "Inputs",
    "Inspection",
    "inspect_log",
    "read_inputs",
    "read_json",
    "read_log",
    "read_parents",
    "read_policy",
    "read_rewards",
    "read_states",
]
