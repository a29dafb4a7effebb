"""Limits of size. Each is checked before the memory is allocated; docs/limits.md lists them."""

from fdbn.errors import TooLargeError

CPD_CELLS = 2**24
TENSOR_CELLS = 2**28
LISTED_STATES = 2**20
HORIZON_CELLS = 2**28
REWARD_CELLS = 2**24

ROWS = 50_000_000
COLUMNS = 5_000
CELLS = 2_000_000_000
VALUES = 30_000  # Codes have 16 bits.
ACTIONS = 1_000
REWARD = 1e15
WORKBOOK_BYTES = 200_000_000
HELD_BYTES = 2_000_000_000  # Of a file that is read whole: a pipe, an archive, JSON, Stata or SAS.


def require(size: int, limit: int, what: str, fix: str) -> None:
    """Refuse a `size` past `limit`. `what` says what is counted, `fix` what to do instead."""
    if size > limit:
        shown = f"{size:,}" if size < 10**15 else f"about 10^{len(str(size)) - 1}"
        raise TooLargeError(f"Too large: {shown} {what}, and the limit is {limit:,}. {fix}")
