"""Reading logs, and policy, reward, state and parents files.

A source becomes a `Table` of factorised columns (`tables/`). In `log/`, its columns get their
`roles`, and its rows their `order`, `course` and `sequence`. All that is inferred or asked on the
way is in `guessing/`. Then `inputs` unites the log's labels with those of the `policies` and
`rewards` tables, and only then does anything become codes.
"""

# ruff: noqa: F401
from typing import TYPE_CHECKING

from fdbn.common.lazy import exports

if TYPE_CHECKING:
    from fdbn.reading.inputs import Inputs, read_inputs, read_log, read_policy, read_rewards
    from fdbn.reading.inspection import Inspection, inspect_log
    from fdbn.reading.log.options import LOG_OPTIONS
    from fdbn.reading.parents import read_json, read_parents
    from fdbn.reading.states import read_states

# Loaded on first use, as `--help`, `act` and `import` need only a small part of the package.
_NAMES = {
    "inputs": "Inputs read_inputs read_log read_policy read_rewards",
    "inspection": "Inspection inspect_log",
    "log.options": "LOG_OPTIONS",
    "parents": "read_json read_parents",
    "states": "read_states",
}
__getattr__ = exports(
    __name__, {n: f"{__name__}.{home}" for home, names in _NAMES.items() for n in names.split()}
)
