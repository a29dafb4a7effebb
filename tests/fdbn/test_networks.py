import itertools

import numpy as np
import pytest
from pgmpy.factors import factor_product
from pgmpy.factors.discrete import TabularCPD
from pgmpy.models import DiscreteBayesianNetwork

import fdbn
from fdbn.cpd import CPD
from fdbn.slices import NAMINGS, places
from fdbn.space import Variable

SPACE = fdbn.Space.of({"a": ["x", "y"], "b": [3, 1, 2], "c": ["p", "q", "r", "s"]})


def random_model(seed=0):
    rng = np.random.default_rng(seed)

    def cpd(x, parents):
        return CPD(x, parents, rng.dirichlet(np.ones(SPACE.sizes[x]), SPACE.count(parents)))

    shared = cpd(1, ())
    go = (cpd(0, (0, 1, 2, 5)), shared, cpd(2, (1, 4)))
    return fdbn.Model(SPACE, ("go", "stay"), (go, (cpd(0, (1,)), shared, cpd(2, (0, 2, 3)))))


def test_the_product_of_the_cpds_is_the_tensor():
    model = random_model()
    states = list(itertools.product(*(v.values for v in SPACE.variables)))
    names = [f"{x}_{step}" for step in (0, 1) for x in "abc"]
    for tensor, network in zip(model.transition_tensor(), model.networks().values(), strict=True):
        assert isinstance(network, DiscreteBayesianNetwork)
        assert network.check_model()
        joint = factor_product(*(cpd.to_factor() for cpd in network.cpds))
        found = [
            joint.get_value(**dict(zip(names, now + later, strict=True)))
            for now, later in itertools.product(states, states)
        ]
        np.testing.assert_allclose(np.reshape(found, tensor.shape) * len(states), tensor)


def test_networks_are_matched_by_label_and_equal_cpds_are_shared():
    model = random_model()
    networks = model.networks()
    old = networks["stay"].get_cpds("c_1")
    parents = old.variables[:0:-1]
    values = np.flip(old.values).transpose(0, 3, 2, 1).reshape(4, -1)
    labels = {name: [str(s) for s in states[::-1]] for name, states in old.state_names.items()}
    sizes = [len(labels[parent]) for parent in parents]
    networks["stay"].add_cpds(TabularCPD("c_1", 4, values, parents, sizes, labels))
    back = fdbn.from_networks(networks)
    assert back.space == model.space
    assert back.sharing("b") == [("go", "stay")]
    np.testing.assert_array_equal(back.transition_tensor(), model.transition_tensor())


def test_an_edit_reaches_the_new_model_alone():
    model = random_model()
    networks = model.networks()
    networks["go"].get_cpds("b_1").values[:] = [1, 0, 0]
    assert fdbn.from_networks(networks).factor("go", "b").table.tolist() == [[1, 0, 0]]
    assert model.factor("go", "b").table.max() < 1


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda n: n.add_node("weather"), "not a two-slice network.*weather"),
        (lambda n: n.add_edge("b_1", "a_1"), "Make them agree"),
        (lambda n: n.remove_cpds("b_1"), "b_1 has no table"),
        (lambda n: n.get_cpds("b_1").values.fill(0.5), "b_1 is not a distribution"),
        (lambda n: n.get_cpds("b_1").values.fill(np.nan), "b_1 is not a distribution"),
        (lambda n: n.add_cpds(TabularCPD("b_1", 3, [[1], [0], [0]])), "same labels"),
    ],
)
def test_a_bad_network_is_named(edit, message):
    networks = random_model().networks()
    edit(networks["stay"])
    with pytest.raises(fdbn.InputError, match=f"'stay'.*{message}"):
        fdbn.from_networks(networks)


@pytest.mark.parametrize(("now", "later"), NAMINGS)
def test_each_naming_is_recognised(now, later):
    names = ["m1", "m10", "heat"]
    parents = {now.format(x): [] for x in names} | {later.format(x): [now.format(x)] for x in names}
    expected = {form.format(x): (x, step) for step, form in enumerate((now, later)) for x in names}
    assert places(parents) == expected


def test_an_arc_back_in_time_is_refused():
    with pytest.raises(fdbn.InputError, match="back in time: x_1 -> x_0"):
        places({"x_0": ["x_1"], "x_1": []})


def test_comparison_against_a_closed_form():
    space = fdbn.Space.of({"a": [0, 1], "b": [0, 1]})
    coin = CPD(1, (), np.array([[0.5, 0.5]]))
    ours = fdbn.Model(space, ("go",), ((CPD(0, (0,), np.array([[1, 0], [0.6, 0.4]])), coin),))
    turned = fdbn.Space.of({"b": [1, 0], "a": [1, 0]})
    cpds = (CPD(0, (), coin.table), CPD(1, (0,), np.array([[0.1, 0.9], [0.4, 0.6]])))
    found = fdbn.compare(ours, fdbn.Model(turned, ("go",), (cpds,)))
    assert (found.missing, found.extra) == ([("go", "b", "a")], [("go", "a", "a")])
    assert found.table["mean_distance"].tolist() == pytest.approx([(0.1 + 0.4 + 0.3 + 0) / 4, 0])
    assert found.max_distance == pytest.approx(0.4)
    assert fdbn.compare(random_model(), random_model()).max_distance == pytest.approx(0, abs=1e-12)


def test_a_copied_network_keeps_its_bins_and_display_but_not_its_tables():
    space = fdbn.Space((Variable("age", ("young", "old"), (40.0,)),))
    model = fdbn.Model(space, ("wait",), ((CPD(0, (0,), np.eye(2)),),))
    network = model.network("wait")
    copy = network.copy()
    assert copy._repr_html_() == network._repr_html_()
    copy.get_cpds("age_1").values[:] = 0.5
    edited = fdbn.from_networks({"wait": copy, "rest": network.copy()})
    assert edited.space == space
    assert edited.transition_tensor().tolist() == [[[0.5, 0.5]] * 2, [[1, 0], [0, 1]]]


def test_a_cpd_without_labels_is_named_as_the_cause():
    network = random_model().network("stay")
    network.add_cpds(
        TabularCPD("a_1", 2, np.full((2, 3), 0.5), ["b_0"], [3], {"a_1": [0, 1], "b_0": [3, 1, 2]})
    )
    with pytest.raises(fdbn.InputError, match=r"a_1 has 0, 1\..*state_names"):
        fdbn.from_networks({"stay": network})
