"""Saving a policy, whose parts are plain records and arrays."""

from collections.abc import Mapping
from dataclasses import fields
from os import PathLike
from pkgutil import resolve_name
from typing import Any

import numpy as np

from fdbn import limits
from fdbn.errors import InputError
from fdbn.model import Model
from fdbn.policy import Policy, TablePolicy
from fdbn.space import CODE, Space
from fdbn.storage import archive, models

KIND = "policy"


def save_policy(policy: Policy, path: str | PathLike[str], records: Mapping[str, str]) -> None:
    """Write a policy to one file. `records` names the classes ("module:Class") that it may hold."""
    names = {home: name for name, home in records.items()}
    kept: list[Any] = []  # An id names an object only while it lives.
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
            elif (home := f"{type(value).__module__}:{type(value).__name__}") in names:
                content = {f.name: pack(getattr(value, f.name)) for f in fields(value) if f.init}
                part = {"kind": names[home], "content": content}
            else:
                return pack(_as_table(value))
            kept.append(value)
            places[id(value)] = len(parts)
            parts.append(part)
        return {"part": places[id(value)]}

    pack(policy)
    archive.write_archive(path, KIND, {"parts": parts}, arrays)


def _as_table(code: Any) -> TablePolicy:
    """A policy that is the user's code, as its answers."""
    if not isinstance(code, Policy) or code.space.size > limits.LISTED_STATES:
        raise InputError(
            f"A policy that rests on a {type(code).__name__} cannot be saved. "
            "Give the baseline as a table."
        )
    states = code.space.states()
    states = states[code.covers(states)]
    return TablePolicy.over(code.space, code.actions, states, code(states))


def load_policy(path: str | PathLike[str], records: Mapping[str, str]) -> Policy:
    """Read a policy that `save_policy` wrote. It can ask for nothing but `records` to be built."""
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
                record = resolve_name(records[kind])
                built.append(record(**{name: unpack(v) for name, v in content.items()}))
        policy = built[-1]
        # Parts that do not fit each other should fail here, under this file's name.
        chances = policy(np.zeros((1, len(policy.space)), dtype=CODE))
        if chances.shape != (1, len(policy.actions)) or not 0 <= chances.sum() < 1 + 1e-6:
            raise ValueError("expected probabilities")
    return policy
