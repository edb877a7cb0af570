import numpy as np
import pandas as pd
import pytest

from wayfare.core.errors import InputError
from wayfare.fuzzy import read_fis
from wayfare.learn import ANFISRegressor
from wayfare.learn.anfis_layers import Layout, Pass
from wayfare.learn.anfis_training import Problem
from wayfare.learn.samples import Samples


def hills(rows, *, inputs=2, noise=0.0, seed=0):
    random = np.random.default_rng(seed)
    X = random.uniform(-2, 2, (rows, inputs))
    return X, np.sin(1.5 * X[:, 0]) + X[:, 0] * X[:, 1] / 2 + random.normal(0, noise, rows)


@pytest.mark.parametrize("layout", [Layout.grid([2, 3]), Layout.scattered(3, 2)])
def test_gradients_match_finite_differences(layout):
    X, y = hills(60)
    premises = np.random.default_rng(1).uniform(0.6, 1.8, (3, len(layout.input_of))) - [[0], [0], [1]]
    problem = Problem(layout, Samples(X, y[:, None], 1), ridge=0.1)
    solved = problem.solve(premises)

    def slopes(function):
        nudges = 1e-6 * np.eye(premises.size).reshape(-1, *premises.shape)
        return np.array([(function(premises + nudge) - function(premises - nudge)) / 2e-6 for nudge in nudges]).T

    outputs = slopes(lambda moved: layout.outputs(moved, solved.consequents, X))
    assert Pass(layout, premises, X).jacobian(solved.consequents) == pytest.approx(outputs, abs=1e-6)
    cost = slopes(lambda moved: problem.cost(problem.solve(moved)))
    assert -2 * problem.descent(solved) == pytest.approx(cost, abs=1e-5)
    assert -2 * problem.linearise(solved)[1] == pytest.approx(cost, abs=1e-5)


@pytest.mark.parametrize(
    "options", [{}, {"trainer": "hybrid", "n_sets": [3, 2], "epochs": 60}, {"n_rules": 5}, {"partition": "free"}]
)
def test_a_trained_model_is_an_ordinary_fuzzy_system(options, tmp_path):
    X, y = hills(250, noise=0.02)
    table = pd.DataFrame(X * [100, 0.01] + [5, 7], columns=["heat", "damp"])
    model = ANFISRegressor(**options).fit(table[:200], pd.Series(y[:200], name="speed"))
    assert model.score(table[200:], y[200:]) > 0.99
    assert model.loss_curve_[-1] < model.loss_curve_[0] * 0.8
    model.save(tmp_path / "model.fis")
    system = read_fis(tmp_path / "model.fis")
    assert system.evaluate(table)[:, 0] == pytest.approx(model.predict(table))
    assert str(system).startswith("if heat is ") and " then speed = " in str(system)


def test_it_stays_sound_on_noise_and_outside_the_training_range():
    X, _ = hills(80, inputs=4)
    y = X[:, 0] + np.random.default_rng(1).normal(0, 1, 80)
    far = hills(500, inputs=4, seed=2)[0] * 4
    assert np.sqrt(np.mean((ANFISRegressor().fit(X, y).predict(far) - far[:, 0]) ** 2)) < 2
    assert np.isfinite(ANFISRegressor().fit(X, y).predict(far * 1e100)).all()


def test_many_inputs_get_clustered_rules_and_a_huge_grid_is_refused():
    X, y = hills(600, inputs=9, noise=0.05)
    model = ANFISRegressor().fit(X[:500], y[:500])
    assert model.n_rules_ <= 8
    assert model.score(X[500:], y[500:]) > 0.9
    with pytest.raises(InputError, match="limit"):
        ANFISRegressor(n_sets=4).fit(X, y)


@pytest.mark.parametrize(("options", "limit"), [({}, 0.007), ({"trainer": "hybrid"}, 0.0075)])
def test_mackey_glass(shared, options, limit):
    train, test = (np.loadtxt(shared / "data" / "series" / f"mackey_glass.{part}") for part in ("trn", "chk"))
    model = ANFISRegressor(**options).fit(train[:, :4], train[:, 4])
    assert model.n_rules_ == 16
    assert np.sqrt(1 - model.score(test[:, :4], test[:, 4])) < limit
