"""A model as JSON data and arrays, and the checks on one that is read back."""

from collections.abc import Mapping
from graphlib import TopologicalSorter
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fdbn.common.drafts import recover
from fdbn.cpd import CPD, Doubt
from fdbn.model import Model
from fdbn.rewards import Rewards, Term
from fdbn.space import Space, Variable
from fdbn.storage.archive import Arrays, expect, read_archive, reading, write_archive
from fdbn.storage.responses import pack_response, unpack_response


def save(model: Model, path: str | PathLike[str]) -> None:
    """Write a model to one file. It replaces an earlier model, and no other file."""
    write_archive(path, "model", *pack_model(model))


def load(path: str | PathLike[str]) -> Model:
    """Read a model that `Model.save` wrote, or the one in a result folder."""
    recover(Path(path))
    if (Path(path) / "model.fdbn").is_file():
        path = Path(path) / "model.fdbn"
    with reading(path, "model"):
        return unpack_model(*read_archive(path, "model"))


def pack_space(space: Space) -> list[dict[str, Any]]:
    """A space as JSON data."""
    return [{"name": v.name, "labels": v.labels, "edges": v.edges} for v in space.variables]


def unpack_space(variables: list[dict[str, Any]]) -> Space:
    """The reverse of `pack_space`."""
    return Space(
        tuple(
            Variable(
                str(v["name"]),
                tuple(map(str, v["labels"])),
                None if v["edges"] is None else tuple(map(float, v["edges"])),
            )
            for v in variables
        )
    )


def pack_rewards(rewards: Rewards | None) -> tuple[dict[str, Any], Arrays]:
    """Each term's slots as JSON data, and its table."""
    parts = {"terms": rewards.terms, "ends": rewards.ends} if rewards else {}
    tables = {f"{part}{k}": t.table for part, terms in parts.items() for k, t in enumerate(terms)}
    return {part: [term.slots for term in terms] for part, terms in parts.items()}, tables


def unpack_rewards(
    space: Space, actions: int, scopes: Mapping[str, list[list[int]]], arrays: Arrays
) -> Rewards | None:
    """The reverse of `pack_rewards`."""
    parts = {
        part: tuple(Term(tuple(slots), arrays[f"{part}{k}"]) for k, slots in enumerate(listed))
        for part, listed in scopes.items()
    }
    for term in (term for terms in parts.values() for term in terms):
        shapes = {(rows, space.count(term.slots)) for rows in (1, actions)}
        expect(term.table.shape in shapes, "a reward for each row")
        expect(set(term.slots) <= set(range(2 * len(space))), "rewards of the variables")
    return Rewards(**parts) if parts else None


def pack_model(model: Model) -> tuple[dict[str, Any], Arrays]:
    """A model as JSON data and arrays. A CPD that actions share is stored once."""
    places = {cpd: k for k, cpd in enumerate(cpd for groups in model.groups for cpd in groups)}
    meta: dict[str, Any] = {
        "variables": pack_space(model.space),
        "actions": model.actions,
        "cpds": [
            {key: getattr(cpd, key) for key in ("variable", "parents", "candidates", "history")}
            for cpd in places
        ],
        "networks": [[places[cpd] for cpd in cpds] for cpds in model.cpds],
        "details": dict(model.details),
    }
    arrays = {
        f"cpd{k}.{part}": getattr(cpd, part)
        for cpd, k in places.items()
        for part in ("table", "counts", "doubt", "arcs")
        if getattr(cpd, part) is not None
    }
    meta["rewards"], tables = pack_rewards(model.rewards)
    meta["responses"] = [(x, response.slots) for x, response in model.responses.items()]
    for x, response in model.responses.items():
        tables |= pack_response(response, f"response{x}")
    return meta, arrays | tables


def unpack_model(meta: Mapping[str, Any], arrays: Arrays) -> Model:
    """The reverse of `pack_model`. Content that is no model raises what `reading` reports."""
    space = unpack_space(meta["variables"])
    cpds = [
        CPD(
            entry["variable"],
            tuple(entry["parents"]),
            arrays[f"cpd{k}.table"],
            arrays.get(f"cpd{k}.counts"),
            arrays.get(f"cpd{k}.doubt"),
            None if entry["candidates"] is None else tuple(map(tuple, entry["candidates"])),
            arrays.get(f"cpd{k}.arcs"),
            tuple((seen, left) for seen, left in entry["history"]),
        )
        for k, entry in enumerate(meta["cpds"])
    ]
    for cpd in cpds:
        _check_cpd(space, cpd)
    actions, n = tuple(map(str, meta["actions"])), len(space)
    networks = tuple(tuple(cpds[k] for k in network) for network in meta["networks"])
    expect(len(networks) == len(set(actions)) == len(actions) > 0, "one network per action")
    expect(len(set(space.names)) == n > 0, "distinct variables")
    for network in networks:
        expect([cpd.variable for cpd in network] == list(range(n)), "one table per variable")
        TopologicalSorter({n + cpd.variable: cpd.parents for cpd in network}).prepare()
    rewards = unpack_rewards(space, len(actions), meta.get("rewards", {}), arrays)
    responses = {
        x: unpack_response(slots, arrays, f"response{x}", n, len(actions))
        for x, slots in meta.get("responses", ())
    }
    return Model(space, actions, networks, dict(meta["details"]), rewards, responses)


def _check_cpd(space: Space, cpd: CPD) -> None:
    slots = set(range(2 * len(space)))
    for parents in (cpd.parents, *(cpd.candidates or ())):
        expect(slots.issuperset(parents), "parents among the variables")
    expect(list(cpd.parents) == sorted(set(cpd.parents)), "parents in order")
    shape = space.count(cpd.parents), space.sizes[cpd.variable]
    expect(cpd.table.shape == shape and cpd.table.dtype.kind in "fiu", "a row per parent values")
    proper = (cpd.table >= 0).all() and np.allclose(cpd.table.sum(axis=1), 1, atol=1e-6)
    expect(proper, "rows that sum to 1")
    expect(cpd.counts is None or (cpd.counts.shape == shape and cpd.counts.min() >= 0), "counts")
    if cpd.doubt is not None:
        expect(cpd.doubt.shape == shape[:1] and np.isin(cpd.doubt, list(Doubt)).all(), "doubts")
    expect(cpd.arcs is None or (cpd.arcs.ndim == 1 and len(cpd.arcs) <= len(slots)), "arcs")
