import io
from dataclasses import replace
from html.parser import HTMLParser

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import domains
import fdbn
from fdbn.cpd import CPD
from fdbn.display.structure import arcs
from fdbn.policy import TablePolicy

MARKUP = '<x-y a="1">$\\no{$&lt;'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def world():
    return domains.make("sysadmin", machines=4)


@pytest.fixture(scope="module")
def log(world):
    return world.simulate(150, 0)


@pytest.fixture(scope="module")
def model(log):
    return fdbn.learn(log, learner="k-meteorologists", in_degree=3, min_count=10)


def marked_up(thing):
    space = fdbn.Space.of({MARKUP + str(x): [MARKUP, "_b"] for x in range(4)})
    return replace(thing, space=space, actions=tuple(MARKUP + str(a) for a in range(5)))


def test_markup_stays_text_in_every_display(model, log):
    model = marked_up(model)
    action, variable = model.actions[0], model.variables[1]
    things = [model, model.network(action), model.cpd(action, variable), fdbn.compare(model, model)]
    things.append(replace(marked_up(log), source=MARKUP, notes=(MARKUP,)))
    things.append(TablePolicy.uniform(model.space, model.actions))
    for thing in things:
        page = Page(thing._repr_html_())
        assert "x-y" not in page.tags
        assert MARKUP in page.text


def test_plots_draw_on_the_given_axes_and_keep_dollars(model):
    model = marked_up(model)
    action, variable = model.actions[0], model.variables[1]
    figure, axes = plt.subplots(4)
    assert fdbn.plot_network(model, action, ax=axes[0]) is axes[0]
    assert fdbn.plot_arcs(model, action, ax=axes[1]) is axes[1]
    assert fdbn.plot_cpd(model, action, variable, ax=axes[2]) is axes[2]
    assert fdbn.plot_elimination(model, action, variable, ax=axes[3]) is axes[3]
    figure.savefig(io.BytesIO())  # Read as mathematics, the names would raise.
    cpd = model.factor(action, variable)
    shown = axes[1].images[0].get_array()[:, 1].tolist()
    assert shown == list(model.arc_probabilities(action, variable).values())
    np.testing.assert_array_equal(axes[2].images[0].get_array(), cpd.table)
    assert axes[3].lines[0].get_xydata()[:-1].tolist() == [list(point) for point in cpd.history]
    plt.close(figure)


def test_a_cpd_frame_holds_the_logs_counts_and_wilson_intervals(world, log):
    model = fdbn.learn(log, learner="known-parents", parents=world.model.structure())
    frame, rows = model.cpd("noop", "m1"), log.frame().query("action == 'noop'")
    assert isinstance(frame, pd.DataFrame)
    for cell in frame.to_dict("records"):
        case = rows
        for parent in model.parents("noop", "m1"):
            case = case[case[parent] == cell[f"{parent}_0"]]
        assert cell["row_count"] == len(case)
        assert cell["count"] == (case["next_m1"] == cell["m1_1"]).sum()
        expected = binomtest(cell["count"], len(case)).proportion_ci(method="wilson")
        assert (cell["low"], cell["high"]) == pytest.approx(expected)
    frame["mine"] = 1
    assert "mine" in frame._repr_html_()


def test_a_row_without_data_says_so(log):
    model = fdbn.learn(log.take(slice(20)), learner="flat")
    assert "no data" in model.cpd("noop", "m0")._repr_html_()
    empty = model.cpd("noop", "m0").query("row_count == 0")
    assert (empty["high"] - empty["low"] == 1).all()
    assert not empty["known"].any()


def test_what_an_action_changes_is_marked(world):
    dropped = [arc for arc in arcs(world.model, 0) if arc.kind == "dropped"]
    assert [(arc.parent, arc.variable) for arc in dropped] == [(0, 0), (1, 0), (3, 0)]
    assert "differs under reboot2" in world.model._repr_html_()
    for action in world.model.actions:
        assert set(world.model.graph(action).edges) == set(world.model.network(action).edges)


def test_an_edited_network_shows_as_edited(model):
    network = model.network("noop")
    assert "edited" not in network._repr_html_()
    network.get_cpds("m0_1").values[...] = 0.5
    assert "noop (edited)" in network._repr_html_()
    assert model.unroll(["noop"] * 2)._repr_html_() is None


def test_displays_stay_small_for_large_models():
    space = fdbn.Space.of({f"x{k}": range(700 if k == 0 else 2) for k in range(50)})
    rng = np.random.default_rng(0)

    def cpd(x):
        parents = (0,) if x == 0 else tuple(sorted(rng.choice(range(1, 50), 3, replace=False)))
        return CPD(
            x,
            parents,
            np.broadcast_to(1 / space.sizes[x], space.shape((0, 0)) if x == 0 else (8, 2)),
        )

    actions = tuple(f"a{k}" for k in range(50))
    model = fdbn.Model(space, actions, tuple(tuple(map(cpd, range(50))) for _ in actions))
    assert "more arrows are not drawn" in model._repr_html_()
    assert len(model._repr_html_()) < 150_000
    assert len(model.cpd("a0", "x0")._repr_html_()) < 50_000


def test_queries_agree_with_the_tensor(world):
    model, plan = world.model, ["noop", "reboot1", "noop"]
    states = model.states()
    steps = [model.transition_tensor()[model.actions.index(action)] for action in plan]
    first = ((states["m0"] == 0) & (states["m2"] == 1)).to_numpy() / 4
    final = (first @ steps[0] * (states["m3"] == 0).to_numpy()) @ steps[1] @ steps[2]
    expected = states.assign(p=final / final.sum()).groupby(["m2", "m0"])["p"].sum()
    found = model.query(["m2", "m0"], plan, start={"m0": 0, "m2": "1"}, evidence={"m3_1": 0})
    pd.testing.assert_series_equal(found, expected, check_names=False)
    assert model.query("m1", "reboot1")[1] == pytest.approx(1)
    with pytest.raises(fdbn.InputError, match="probability 0"):
        model.query("m0", ["reboot1", "noop"], evidence={"m1_1": 0})


def test_impossible_evidence_is_refused_wherever_it_lies(world):
    with pytest.raises(fdbn.InputError, match="probability 0"):
        world.model.query("m1", ["reboot1"], start={"m0": 1}, evidence={"m0_0": 0})


def test_a_question_too_large_for_memory_is_refused():
    model = domains.make("sysadmin", machines=30).model
    with pytest.raises(fdbn.InputError, match="Too large"):
        model.query("m0", ["noop"] * 40)
