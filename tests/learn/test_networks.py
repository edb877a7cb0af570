import io
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from wayfare import WayfareError
from wayfare.learn import LMClassifier, LMRegressor, RBFClassifier, RBFRegressor
from wayfare.learn.centres import fuzzy_means, swarm_search
from wayfare.learn.layers import Layers
from wayfare.learn.marquardt import minimise, normal_equations
from wayfare.learn.rbf import thin_plate
from wayfare.learn.samples import Samples


def waves(rows, seed=0, noise=0.0):
    random = np.random.default_rng(seed)
    inputs = random.uniform(size=(rows, 2))
    targets = np.sin(6 * inputs[:, 0]) * inputs[:, 1] + noise * random.normal(size=rows)
    return inputs * [1000, 0.01] + [-5, 3], targets


def slow_fuzzy_means(inputs, sets):
    spacing, centres = 1 / (np.asarray(sets) - 1), []
    for sample in inputs:
        if not any(np.sqrt(np.mean(((centre - sample) / spacing) ** 2)) <= 1 for centre in centres):
            centres.append(np.round(sample / spacing) * spacing)
    return np.array(centres)


@given(st.lists(st.integers(2, 30), min_size=1, max_size=4), st.integers(0, 99))
def test_fuzzy_means_matches_its_definition(sets, seed):
    inputs = np.random.default_rng(seed).uniform(size=(25, len(sets)))
    expected = slow_fuzzy_means(inputs, sets)
    np.testing.assert_allclose(fuzzy_means(inputs, np.array(sets), limit=len(expected)), expected, atol=1e-12)
    assert fuzzy_means(inputs, np.array(sets), limit=len(expected) - 1) is None


def test_units_are_thin_plate_splines():
    inputs = np.random.default_rng(0).uniform(size=(20, 3))
    apart = cdist(inputs, inputs[:5])
    expected = np.column_stack([apart**2 * np.log(apart + 1), np.ones(20)])
    np.testing.assert_allclose(thin_plate(inputs, inputs[:5]), expected, atol=1e-12)


def test_the_swarm_finds_a_valley():
    def cost(sets):
        return np.abs(sets - [8, 40]).sum()

    found = swarm_search(cost, np.array([20, 20]), (5, 50), particles=10, rounds=25, random=np.random.RandomState(0))
    assert cost(found) <= 1


@pytest.mark.parametrize("sizes", [[3, 1], [3, 2], [3, 4, 1], [2, 4, 3, 1], [2, 3, 4, 2], [2, 4, 3, 2, 7]])
def test_normal_equations_match_a_numerical_jacobian(sizes, monkeypatch):
    monkeypatch.setattr("wayfare.learn.samples._BLOCK_CELLS", 1)
    random, layers = np.random.RandomState(0), Layers(sizes)
    inputs, targets = random.uniform(size=(300, sizes[0])), random.normal(size=(300, sizes[-1]))
    weights = random.normal(size=layers.weight_count)
    nudges = 1e-6 * np.eye(len(weights))
    moves = [layers.answer(weights + nudge, inputs) - layers.answer(weights - nudge, inputs) for nudge in nudges]
    jacobian = np.reshape(moves, (len(weights), -1)).T / 2e-6
    gram, gradient = layers.linearise(weights, Samples(inputs, targets, sizes[-1]))
    np.testing.assert_allclose(gram, jacobian.T @ jacobian, atol=1e-5)
    np.testing.assert_allclose(gradient, jacobian.T @ (targets - layers.answer(weights, inputs)).ravel(), atol=1e-5)


def descend_rosenbrock(**options):
    def misses(point):
        return np.array([10 * (point[0] ** 2 - point[1]), 1 - point[0]])

    def linearise(point):
        return normal_equations([(np.array([[-20 * point[0], 10], [1, 0]]), misses(point))])

    return minimise(np.array([-1.2, 1.0]), lambda point: misses(point) @ misses(point), linearise, **options)


def test_every_kept_step_lowers_the_error():
    descent = descend_rosenbrock()
    np.testing.assert_allclose(descent.weights, [1, 1], atol=1e-8)
    assert (np.diff(descent.errors) < 0).all()
    assert len(descend_rosenbrock(steps=3).errors) == 4


def test_early_stopping_keeps_the_best_held_out_weights():
    descent = descend_rosenbrock(held_out_error=lambda point: abs(point[0]), patience=2)
    assert abs(descent.weights[0]) == min(descent.held_out_errors) == descent.held_out_errors[-3]


@pytest.mark.parametrize(
    "network",
    [
        RBFRegressor(),
        RBFRegressor(centres="nonsymmetric", partitions=[5, 20], swarm_rounds=3),
        RBFRegressor(centres="kmeans", counts=[4, 60]),
        LMRegressor(hidden_layers=[(1,), (6, 4)]),
    ],
    ids=repr,
)
def test_a_curved_surface_is_learned_in_any_units(network):
    network.fit(*waves(400))
    assert network.score(*waves(200, seed=1)) > 0.995
    assert network.validation_error_ == min(trial["error"] for trial in network.search_)


def test_the_swarm_gives_a_busy_input_more_sets():
    inputs = np.random.default_rng(0).uniform(size=(500, 2))
    targets = np.sin(25 * inputs[:, 0])
    even, uneven = (
        RBFRegressor(centres=kind, max_centres=60).fit(inputs, targets) for kind in ("fuzzy", "nonsymmetric")
    )
    assert uneven.partition_[0] > uneven.partition_[1]
    assert uneven.validation_error_ < even.validation_error_


def test_many_inputs_fall_back_to_a_coarser_partition():
    inputs = np.random.default_rng(0).integers(2, size=(200, 30))
    assert RBFRegressor(max_centres=20).fit(inputs, inputs[:, 0]).partition_ < 5


@pytest.mark.parametrize("kind", [RBFClassifier, LMClassifier, RBFRegressor, LMRegressor])
def test_plain_arrays_give_the_same_network_back(kind):
    inputs, targets = waves(120)
    if "Classifier" in kind.__name__:
        targets = np.where(targets > 0, "up", "down").astype(object)
    network, file = kind().fit(inputs[:90], targets[:90], validation=(inputs[90:], targets[90:])), io.BytesIO()
    np.savez(file, **network.to_arrays(), allow_pickle=False)
    file.seek(0)
    assert network.score(inputs, targets) > 0.9
    np.testing.assert_array_equal(kind.from_arrays(np.load(file)).predict(inputs), network.predict(inputs))


@pytest.mark.parametrize(
    "network", [RBFRegressor(partitions=15), LMRegressor(hidden_layers=(20,), max_steps=1)], ids=repr
)
def test_memory_grows_only_with_the_data(network):
    def peak_bytes(rows):
        data = waves(rows)
        tracemalloc.start()
        network.fit(*data)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    network.fit(*waves(50))
    assert (peak_bytes(60_000) - peak_bytes(20_000)) / 40_000 < 4 * 24  # a row of the design would take over 500


@pytest.mark.parametrize(
    ("network", "words"),
    [
        (RBFRegressor(centres="grid"), "centres must be one of"),
        (RBFRegressor(partitions=1), "partitions takes whole numbers"),
        (RBFRegressor(partitions=50, max_centres=2), "max_centres=2"),
        (LMRegressor(hidden_layers=(0,)), "hidden_layers takes"),
        (LMRegressor(hidden_layers=(200, 200)), "limited to 10,000"),
        (LMRegressor(validation_fraction=1), "validation_fraction"),
    ],
)
def test_bad_options_are_explained(network, words):
    with pytest.raises(WayfareError, match=words):
        network.fit(*waves(30))
