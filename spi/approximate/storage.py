"""Saving a policy that is a function of the state. Its parts are plain records and arrays."""

from collections.abc import Mapping
from dataclasses import fields
from os import PathLike
from typing import Any

import numpy as np

from fdbn.errors import InputError
from fdbn.model import Model
from fdbn.policy import Policy, TablePolicy
from fdbn.rewards import Rewards, Term
from fdbn.space import CODE, Space
from fdbn.storage import archive, models
from spi.approximate.basis import Basis
from spi.approximate.lookahead import ActionValues
from spi.approximate.policy import Doubts, LookaheadPolicy
from spi.safety.behaviour import EstimatedBaseline
from spi.safety.hint import Hint
from spi.safety.support import GivenSupport

KIND = "policy"
# The only things that a file can ask to have built.
RECORDS: dict[str, type] = {
    "lookahead": LookaheadPolicy,
    "action values": ActionValues,
    "doubts": Doubts,
    "hint": Hint,
    "basis": Basis,
    "rewards": Rewards,
    "term": Term,
    "support": GivenSupport,
    "table": TablePolicy,
    "estimate": EstimatedBaseline,
}


def save_policy(policy: Policy, path: str | PathLike[str]) -> None:
    """Write a policy to one file, which `load_policy` reads."""
    names = {record: name for name, record in RECORDS.items()}
    parts: list[dict[str, Any]] = []
    arrays: dict[str, Any] = {}
    places: dict[int, int] = {}

    def pack(value: Any) -> Any:
        if value is None or np.isscalar(value):
            return value
        if isinstance(value, tuple):
            return [pack(item) for item in value]
        if id(value) not in places:
            if isinstance(value, np.ndarray):
                part: dict[str, Any] = {"kind": "array"}
                arrays[str(len(parts))] = value
            elif isinstance(value, Space):
                part = {"kind": "space", "content": models.pack_space(value)}
            elif isinstance(value, Model):
                meta, tables = models.pack_model(value)
                part = {"kind": "model", "content": meta}
                arrays.update({f"{len(parts)}.{name}": table for name, table in tables.items()})
            elif type(value) in names:
                content = {f.name: pack(getattr(value, f.name)) for f in fields(value) if f.init}
                part = {"kind": names[type(value)], "content": content}
            else:
                raise InputError(
                    f"A policy that rests on a {type(value).__name__} cannot be saved. "
                    "Give the baseline as a table."
                )
            places[id(value)] = len(parts)
            parts.append(part)
        return {"part": places[id(value)]}

    pack(policy)
    archive.write_archive(path, KIND, {"parts": parts}, arrays)


def load_policy(path: str | PathLike[str]) -> Policy:
    """Read a policy that `save_policy` wrote."""
    meta, arrays = archive.read_archive(path, KIND)
    built: list[Any] = []

    def unpack(value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(unpack, value))
        return built[value["part"]] if isinstance(value, Mapping) else value

    with archive.reading(path, KIND):
        for k, part in enumerate(meta["parts"]):
            kind, content = part["kind"], part.get("content")
            if kind == "array":
                built.append(arrays[str(k)])
            elif kind == "space":
                built.append(models.unpack_space(content))
            elif kind == "model":
                own = {n.partition(".")[2]: a for n, a in arrays.items() if n.startswith(f"{k}.")}
                built.append(models.unpack_model(content, own))
            else:
                built.append(RECORDS[kind](**{name: unpack(v) for name, v in content.items()}))
        policy = built[-1]
        # Parts that do not fit each other should fail here, under this file's name.
        chances = policy(np.zeros((1, len(policy.space)), dtype=CODE))
        if chances.shape != (1, len(policy.actions)) or not np.isclose(chances.sum(), 1):
            raise ValueError("expected probabilities")
    return policy
