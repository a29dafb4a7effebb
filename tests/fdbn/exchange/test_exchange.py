import itertools
import json
import re
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pyagrum as gum
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pgmpy import readwrite
from pgmpy.factors.discrete import TabularCPD
from pgmpy.inference import DBNInference
from pgmpy.models import DynamicBayesianNetwork
from pyagrum.lib import dynamicBN

import domains
import fdbn
import spi
from fdbn.cpd import CPD
from fdbn.exchange.formats import DYNAMIC, FORMATS
from fdbn.exchange.names import FILE_STEM, safe
from fdbn.rewards import Rewards, Term
from fdbn.space import Variable
from spi.cli import main

PGMPY = {"xmlbif": "XMLBIF", "bif": "BIF", "net": "NET", "xdsl": "XDSL"}
PLAIN = {"a": ["x", "y"], "b": ["low", "high", "mid"], "c": ["p", "q", "r", "s"]}
AWKWARD = {
    "blood pressure": ["<5", ">5", "(0, 10]"],
    "größe": ["é", "è", "e"],
    "table": ["-1", "_1", "table", "default", "node", "data", "states", "name", "net"],
    "a-b": ['say "no"', "it's"],
    "table2": [10, 2],
    "Table2": ["0.5", "007"],
}
ACTIONS = ("wait", "../up", "Wait", "nul", "7")


def random_model(variables, actions=("go", "stay")):
    space, rng = fdbn.Space.of(variables), np.random.default_rng(0)
    n = len(space)

    def cpd(x, parents):
        table = rng.dirichlet(np.full(space.sizes[x], 0.2), space.count(parents))
        return CPD(x, tuple(sorted(parents)), table)

    shared = [cpd(x, {x, x - 1}) for x in range(2, n)]
    cpds = [(cpd(0, {0, 1, 2, n + 1}), cpd(1, range(a % 3)), *shared) for a in range(len(actions))]
    return fdbn.Model(space, actions, tuple(cpds))


def assert_same(found, model):
    assert (found.space, found.actions) == (model.space, model.actions)
    assert found.structure() == model.structure()
    for ours, theirs in zip(
        itertools.chain(*found.cpds), itertools.chain(*model.cpds), strict=True
    ):
        np.testing.assert_array_equal(ours.table, theirs.table)


def cells(model, action, folder):
    """Each cell under its written names: the node, `{node: label}` and the probability."""
    names = {v["name"]: v for v in json.loads((folder / "names.json").read_bytes())["variables"]}
    for variable in model.variables:
        frame = model.cpd(action, variable)
        for row in frame.to_dict("records"):
            at = {}
            for node in frame.columns[: frame.columns.get_loc("probability")]:
                entry = names[node[:-2]]
                label = entry["written_labels"][entry["labels"].index(str(row[node]))]
                at[entry["written"] + node[-2:]] = label
            yield names[variable]["written"] + "_1", at, row["probability"]


@pytest.mark.parametrize("form", FORMATS)
def test_pgmpy_and_pyagrum_read_every_probability(tmp_path, form):
    model = random_model(AWKWARD | {"one": ["only"]})
    path = str(model.export(tmp_path, form)[1])
    theirs = getattr(readwrite, f"{PGMPY[form]}Reader")(path).get_model()
    assert theirs.check_model()
    other = gum.loadBN(path) if form != "xdsl" else None
    for node, at, probability in cells(model, "stay", tmp_path):
        assert theirs.get_cpds(node).get_value(**at) == pytest.approx(probability, abs=1e-12)
        if other:
            assert other.cpt(node)[at] == pytest.approx(probability, abs=1e-6)


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("combined", [False, True])
def test_a_round_trip_restores_everything(tmp_path, form, combined):
    model = random_model(AWKWARD | {"one": ["only"], "action": ["<b>", "a\nb"]}, ACTIONS)
    first, *rest = model.space.variables
    model = replace(model, space=fdbn.Space((replace(first, edges=(0.1, 5.0)), *rest)))
    files = model.export(tmp_path / "in" / "out", form, combined=combined)
    assert {path.parent for path in tmp_path.rglob("*") if path.is_file()} == {files[0].parent}
    assert len({file.name.lower() for file in files}) == (1 if combined else len(ACTIONS))
    assert_same(fdbn.import_networks(files[0].parent), model)
    assert_same(fdbn.from_networks(model.networks()), model)


@pytest.mark.parametrize("form", FORMATS)
def test_plain_names_need_no_mapping(tmp_path, form):
    model = random_model(PLAIN)
    assert [file.stem for file in model.export(tmp_path, form)] == ["go", "stay"]
    (tmp_path / "names.json").unlink()
    assert_same(fdbn.import_networks(tmp_path), model)


@given(st.lists(st.text("aA_-1é<. /ß中tablecon", max_size=6), unique=True, max_size=12))
def test_safe_names_are_legal_and_distinct(names):
    for pattern in [FILE_STEM, *(p for f in FORMATS.values() for p in (f.variable, f.label))]:
        found = safe(names, pattern)
        assert len({name.lower() for name in found}) == len(names)
        assert all(re.fullmatch(pattern, name) for name in found)


def test_the_combined_network_holds_each_action(tmp_path):
    model = random_model(PLAIN)
    network = gum.loadBN(str(model.export(tmp_path, combined=True)[0]))
    for action in model.actions:
        for node, at, probability in cells(model, action, tmp_path):
            assert network.cpt(node)[at | {"action": action}] == pytest.approx(probability)


@pytest.mark.parametrize("suffix", ["bifxml", "bif", "net", "xdsl"])
def test_a_network_from_pyagrum(tmp_path, suffix):
    if suffix == "xdsl" and not gum.__version__.startswith("3.3."):
        pytest.skip("only this version's order of XDSL tables is known")
    gum.initRandom(1)
    network = gum.fastBN("a0{x|y}->at{x|y}<-b0[3]->bt[3]->at;a0->b0;c0[4]->at;ct[4]")
    gum.saveBN(network, str(tmp_path / f"go.{suffix}"))
    model = fdbn.import_networks(tmp_path)
    assert set(model.parents("go", "a")) == {"a", "b", "c", "next_b"}
    for name in "abc":
        for row in model.cpd("go", name).to_dict("records"):
            at = {k[0] + "0t"[int(k[2])]: str(v) for k, v in row.items() if k[1] == "_"}
            assert row["probability"] == pytest.approx(network.cpt(f"{name}t")[at], abs=2e-6)


@pytest.mark.parametrize("form", FORMATS)
def test_a_network_from_pgmpy(tmp_path, form):
    model = random_model(PLAIN)
    for action, network in model.networks().items():
        writer = getattr(readwrite, f"{PGMPY[form]}Writer")(network)
        writer.write(str(tmp_path / f"{action}{FORMATS[form].suffixes[0]}"))
    found = fdbn.compare(fdbn.import_networks(tmp_path), model)
    assert not found.missing + found.extra
    assert found.max_distance < 1e-6


def test_bif_with_quotes_comments_defaults_and_whole_tables(tmp_path):
    text = """network "n" { property "variable x {" ; }
    variable "a_0" { type discrete[2] { "on; ish" "off" }; } /* probability (a_0) {} */
    variable "a_1" { type discrete[2] { "on; ish" "off" }; }
    probability ( "a_1" "a_0" ) { %s }"""
    (tmp_path / "rows.bif").write_text(text % '("off") 0.3 0.7; default 0.9, 0.1; // rest\n')
    (tmp_path / "whole.BIF").write_text(
        text % "table 0.9 0.3 0.1 0.7;", "utf-8-sig", newline="\r\n"
    )
    model = fdbn.import_networks(tmp_path)
    assert model.space.variables == (Variable("a", ("on; ish", "off")),)
    assert model.transition_tensor().tolist() == [[[0.9, 0.1], [0.3, 0.7]]] * 2


@pytest.mark.parametrize(("form", "dynamic"), [*((f, False) for f in FORMATS), ("net", True)])
def test_a_damaged_file_gives_the_same_model_or_an_error(tmp_path, form, dynamic):
    model = random_model(PLAIN)
    path = model.export(tmp_path, form, dynamic=dynamic)[0]
    lines, refused = path.read_text().splitlines(), 0
    for k in range(len(lines)):
        for damaged in (lines[:k], lines[:k] + lines[k + 1 :]):
            path.write_text("\n".join(damaged))
            try:
                assert_same(fdbn.import_networks(tmp_path), model)
            except fdbn.InputError as error:
                assert str(tmp_path) in str(error)
                refused += 1
    assert refused > len(lines)


def test_xml_entities_are_refused(tmp_path):
    (tmp_path / "word.txt").write_text("a_0")
    for entity in ('"a_0"', 'SYSTEM "word.txt"'):
        (tmp_path / "go.bifxml").write_text(f"<!DOCTYPE BIF [<!ENTITY e {entity}>]><BIF>&e;</BIF>")
        with pytest.raises(fdbn.InputError, match=r"go\.bifxml.*entity 'e'"):
            fdbn.import_networks(tmp_path)


def test_an_export_replaces_only_its_own_files(tmp_path):
    model = random_model(PLAIN)
    model.export(tmp_path, "bif")
    model.export(tmp_path, "dot")
    (tmp_path / "go.xdsl").write_text("mine")
    with pytest.raises(fdbn.InputError, match="not written by fdbn"):
        model.export(tmp_path, "xdsl")
    model.export(tmp_path, "net")
    assert sorted(path.suffix for path in tmp_path.glob("go.*")) == [".dot", ".net", ".xdsl"]
    (tmp_path / "go.xdsl").unlink()
    (tmp_path / "stay.net").unlink()
    with pytest.raises(fdbn.InputError, match="no network for stay"):
        fdbn.import_networks(tmp_path)


def test_graphs_hold_the_arcs_under_their_own_names(tmp_path):
    model = random_model(PLAIN | {'<b>"\\N': [0, 1]})
    graph = nx.read_graphml(model.export(tmp_path, "graphml")[1])
    graph = nx.relabel_nodes(graph, dict(graph.nodes(data="label")))
    assert set(graph.edges) == set(model.network("stay").edges)
    text = model.export(tmp_path, "dot")[1].read_text()
    assert text.count(" -> ") == len(graph.edges)
    assert r'[label="&lt;b&gt;\"\\N_0"]' in text


def test_export_import_and_plan_from_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    world = domains.make("sysadmin", machines=3)
    world.model.save("true.fdbn")
    rewards = pd.DataFrame({"m0": [0, 1], "reward": [0, 1]})
    rewards.to_csv("rewards.csv", index=False)
    for command in (
        "export true.fdbn --out nets --format net",
        "import nets --out back.fdbn",
        "plan back.fdbn --rewards rewards.csv --discount 0.9 --out plan",
        "act plan plan/policy.csv",
    ):
        assert main(command.split()) == 0
    tensor, values = world.model.transition_tensor(), np.zeros(8)
    for _ in range(300):
        values = world.model.states()["m0"].to_numpy() + 0.9 * (tensor @ values).max(axis=0)
    summary = json.loads((tmp_path / "plan" / "summary.json").read_text())
    assert summary["policy_value"] == pytest.approx(values.mean())
    earned = spi.planning.evaluate(world.model, "plan/policy.csv", rewards, discount=0.9)
    assert earned == pytest.approx(values.mean())
    assert main(["import", "absent", "--out", "x.fdbn"]) == 2
    assert "absent" in capsys.readouterr().err


@pytest.mark.parametrize("form", DYNAMIC)
@pytest.mark.parametrize("combined", [False, True])
@pytest.mark.parametrize(
    "variables",
    [
        AWKWARD | {"one": ["only"], "action": [0, 1], "node": [0, 1], "T_one": [0, 1]},
        {"m1": [0, 1], "m10": [0, 1, 2], "m1_": [0, 1]},
    ],
)
def test_each_dynamic_form_round_trips(tmp_path, form, combined, variables):
    model = random_model(variables, ACTIONS)
    model.export(tmp_path, form, dynamic=True, combined=combined)
    assert_same(fdbn.import_networks(tmp_path), model)


@pytest.mark.parametrize("form", ["xmlbif", "bif"])
def test_pyagrum_unrolls_the_dynamic_form_to_our_answers(tmp_path, form):
    model = random_model({"a": ["x", "y"], "m1": ["l", "h", "m"], "m10": ["p", "q"]})
    step = gum.loadBN(str(model.export(tmp_path, form, dynamic=True)[1]))
    unrolled = dynamicBN.unroll2TBN(step, 12)
    found = gum.getPosterior(unrolled, evs={"a0": "y", "m10_2": "q"}, target="m1_11")
    expected = model.query("m1", ["stay"] * 11, {"a": "y"}, {"m10_2": "q"})
    np.testing.assert_allclose(found.toarray(), expected, atol=1e-6)


@pytest.mark.parametrize("action", ["go", "stay"])
def test_pgmpy_s_dynamic_inference_gives_our_answers(action):
    model = random_model(PLAIN)
    network = model.dynamic_network(action)
    start = {"a": "y", "b": "mid"}
    for name in "abc":
        seen = {("a", 0): "y", ("b", 0): "mid"}
        found = DBNInference(network).forward_inference([(name, 3)], seen)[name, 3].values
        np.testing.assert_allclose(found, model.query(name, [action] * 3, start))
    found = DBNInference(network).query([("a", 3)], {("c", 3): "q"})["a", 3].values
    np.testing.assert_allclose(found, model.query("a", [action] * 3, None, {"c_3": "q"}))
    back = fdbn.from_networks({a: model.dynamic_network(a) for a in model.actions})
    assert_same(back, model)


def test_a_dynamic_network_as_pgmpy_s_manual_builds_it():
    network = DynamicBayesianNetwork([(("z", 0), ("x", 0)), (("z", 0), ("z", 1))])
    shown, moves = [[0.7, 0.1], [0.2, 0.3], [0.1, 0.6]], [[0.9, 0.4], [0.1, 0.6]]
    network.add_cpds(
        TabularCPD(("z", 0), 2, [[0.5], [0.5]]),
        TabularCPD(("x", 0), 3, shown, [("z", 0)], [2]),
        TabularCPD(("z", 1), 2, moves, [("z", 0)], [2]),
    )
    model = fdbn.from_networks({"go": network})
    assert model.structure() == {"go": {"z": ["z"], "x": ["next_z"]}}
    assert model.factor("go", "x").table.T.tolist() == shown
    assert len(network.cpds) == 3


def test_files_that_genie_and_hugin_wrote(shared_data):
    hugin = fdbn.import_networks(shared_data / "networks" / "huginDBNFromAMIDST.oobn")
    assert hugin.cpds[0][0].table.tolist() == [[0.15, 0.85], [0.1, 0.9]]
    assert hugin.parents(hugin.actions[0], "B") == ("B", "next_A")
    assert hugin.factor(hugin.actions[0], "B").table[1].tolist() == [0.6, 0.1, 0.3]
    genie = fdbn.import_networks(shared_data / "networks" / "intention_model_two_ships.xdsl")
    (action,) = genie.actions
    np.testing.assert_array_equal(genie.factor(action, "unmodelled_behaviour").table, np.eye(2))
    assert genie.parents(action, "has_turned_portwards") == (
        "has_turned_portwards",
        "next_change_in_course",
    )
    # Once turned, always turned; and one course of the three is a turn to port.
    turned = genie.factor(action, "has_turned_portwards").table[:, 1]
    assert turned.tolist() == [1, 0, 0, 1, 1, 1]
    with pytest.raises(fdbn.InputError, match="not a two-slice network"):
        fdbn.import_networks(shared_data / "networks" / "OilWildcatter.xml")


def random_rewards(model):
    rng, count = np.random.default_rng(1), model.space.count
    scopes = {(0, 4): len(model.actions), (2,): 1, (): len(model.actions)}
    return Rewards(tuple(Term(s, rng.normal(size=(k, count(s)))) for s, k in scopes.items()))


def test_pyagrum_solves_the_influence_diagram_as_we_plan_one_step(tmp_path):
    model = random_model(PLAIN, ("go", "stay", "turn"))
    rewards = random_rewards(model)
    (path,) = model.export(tmp_path, decision=True, rewards=rewards)
    diagram = gum.loadID(str(path))
    theirs = gum.ShaferShenoyLIMIDInference(diagram)
    theirs.makeInference()
    ours = spi.solve(model, rewards, horizon=1)
    assert theirs.MEU()["mean"] == pytest.approx(ours.value)
    best = theirs.optimalDecision("action")
    for state, q in zip(model.space.frame(ours.states).to_dict("records"), ours.q, strict=True):
        at = {f"{name}_0": label for name, label in state.items() if f"{name}_0" in best.names}
        assert best[at].argmax() == q.argmax()
    gum.saveID(diagram, str(tmp_path / "theirs.bifxml"))
    back = fdbn.import_networks(tmp_path / "theirs.bifxml")
    np.testing.assert_allclose(spi.solve(back, horizon=1).q, ours.q, atol=1e-4)


@pytest.mark.parametrize("form", ["xmlbif", "xdsl", "net"])
@pytest.mark.parametrize("actions", [ACTIONS, ("only",)])
def test_an_influence_diagram_round_trips_with_its_rewards(tmp_path, form, actions):
    model = random_model(PLAIN, actions)
    replace(model, rewards=random_rewards(model)).save(tmp_path / "model.fdbn")
    export = ["export", str(tmp_path / "model.fdbn"), "--format", form, "--decision"]
    assert main([*export, "--out", str(tmp_path / "out")]) == 0
    back = fdbn.import_networks(tmp_path / "out")
    assert_same(back, model)
    found, given = (
        {term.slots: term.table.tolist() for term in rewards.terms}
        for rewards in (back.rewards, random_rewards(model))
    )
    assert found == given


def test_a_result_folder_exports_with_its_rewards(tmp_path):
    world = domains.make("sysadmin", machines=3)
    spi.improve(world.simulate(30, 0), world.baseline, world.rewards).save(tmp_path / "result")
    assert main(["export", str(tmp_path / "result"), "--decision", "--out", str(tmp_path)]) == 0
    ours = spi.solve(fdbn.load(tmp_path / "result"), world.rewards, horizon=1)
    back = fdbn.import_networks(tmp_path / "decision.bifxml")
    np.testing.assert_allclose(spi.solve(back, horizon=1).q, ours.q)


MACHINE = np.array([[[0.9, 0.1], [0.2, 0.8]], [[0.6, 0.4], [0.7, 0.3]]])


@pytest.mark.parametrize(
    ("arcs", "chooser", "named"),
    [
        ("action_0{a|b};action_1{a|b}", "action_0", None),
        ("Action_0{a|b}->x_0;Action_0->Action_1{a|b}", "Action_1", None),
        ("do_0{a|b};do_1{a|b}", "do_0", "do"),
        ("do_0{a|b};do_1{a|b}", "do_1", "do_1"),
        ("x_0->do{a|b}", "do", "do"),
    ],
)
def test_a_chance_node_as_the_decision(tmp_path, arcs, chooser, named):
    network = gum.fastBN(f"x_0{{u|v}}->x_1{{u|v}};{arcs};{chooser}->x_1")
    network.cpt("x_1")[:] = MACHINE
    gum.saveBN(network, str(tmp_path / "all.bifxml"))
    model = fdbn.import_networks(tmp_path, named)
    assert (model.variables, model.actions) == (("x",), ("a", "b"))
    np.testing.assert_allclose(model.transition_tensor(), MACHINE)


@pytest.mark.parametrize(
    "utilities", ["d_0->$u_0<-x_0;d_1->$u_1<-x_1", "d_1->$u<-x_1", "x_0->$u_0;x_1->$u_1"]
)
def test_a_reward_that_each_slice_repeats_is_paid_once(tmp_path, utilities):
    diagram = gum.fastID(f"x_0{{u|v}}->x_1{{u|v}}<-*d_0{{a|b}};x_1->*d_1{{a|b}};{utilities}")
    for name in {"u", "u_0", "u_1"} & diagram.names():
        diagram.utility(name).fillWith(3)
    gum.saveID(diagram, str(tmp_path / "all.bifxml"))
    (term,) = fdbn.import_networks(tmp_path).rewards.terms
    assert (term.slots, term.table.tolist()) == ((0,), [[3, 3]])


def test_a_plate_with_a_decision_and_weighted_utilities(tmp_path):
    text = """<smile><nodes>
    <decision id="fix" dynamic="plate"><state id="a"/><state id="b"/></decision>
    <cpt id="x" dynamic="plate"><state id="u"/><state id="v"/><parents>fix</parents>
      <probabilities>1 0 1 0</probabilities></cpt>
    <utility id="cost" dynamic="plate"><parents>fix</parents><utilities>0 2</utilities></utility>
    <utility id="gain" dynamic="plate"><parents>x</parents><utilities>5 1</utilities></utility>
    <mau id="all" dynamic="plate"><parents>cost gain</parents><weights>-1 2</weights></mau>
    </nodes><dynamic numslices="5"><cpt id="x" order="1"><parents>x</parents>
      <probabilities>0.9 0.1 0.2 0.8 0.6 0.4 0.7 0.3</probabilities></cpt></dynamic></smile>"""
    (tmp_path / "all.xdsl").write_text(text)
    q = spi.solve(fdbn.import_networks(tmp_path), horizon=1).q
    np.testing.assert_allclose(q, (MACHINE @ [10, 2]).T - [0, 2])
    (tmp_path / "all.xdsl").write_text(text.replace('order="1"', 'order="2"'))
    with pytest.raises(fdbn.InputError, match="2 steps back"):
        fdbn.import_networks(tmp_path)


@pytest.mark.parametrize("form", ["xmlbif", "bif", "net", "xdsl"])
@pytest.mark.parametrize(
    ("encoding", "labels"),
    [("cp1252", ("kühl", "heiß")), ("utf-16", ("kühl", "heiß")), ("cp1251", ("холодно", "жарко"))],
)
def test_files_in_windows_encodings(tmp_path, form, encoding, labels):
    path = random_model(PLAIN).export(tmp_path / "ours", form)[0]
    text = re.sub(r"\by\b", labels[1], re.sub(r"\bx\b", labels[0], path.read_text()))
    (tmp_path / path.name).write_text(text, encoding)
    assert fdbn.import_networks(tmp_path / path.name).space.variables[0].labels == labels


def test_bif_labels_with_commas(tmp_path):
    text = """variable t_0 { type discrete [2] { LOW, (5,9] }; }
    variable t_1 { type discrete [2] { LOW, (5,9] }; }
    probability ( t_1 | t_0 ) { (LOW) 0.9, 0.1; ((5,9]) 0.2, 0.8; }"""
    (tmp_path / "go.bif").write_text(text.replace("LOW", "[0,5]"))
    model = fdbn.import_networks(tmp_path)
    assert model.space.variables[0].labels == ("[0,5]", "(5,9]")
    assert model.transition_tensor().tolist() == [MACHINE[0].tolist()]
    (tmp_path / "go.bif").write_text(text.replace("LOW", "0,5"))
    with pytest.raises(fdbn.InputError, match="holds a comma"):
        fdbn.import_networks(tmp_path)
