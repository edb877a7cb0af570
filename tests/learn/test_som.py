import numpy as np
import pytest

import wayfare as wf
from wayfare.learn import SelfOrganizingMap

SQUARE = np.random.default_rng(0).random((1500, 2))


@pytest.mark.parametrize("lattice", ["hexagonal", "rectangular"])
@pytest.mark.parametrize("init", ["linear", "random"])
def test_the_lattice_unfolds_over_a_square(lattice, init):
    som = SelfOrganizingMap(6, 6, lattice=lattice, init=init).fit(SQUARE)
    assert som.quantization_error_ < 0.07  # a perfect grid of 36 gives 0.064
    assert som.topographic_error_ < 0.2
    assert len(set(som.labels_)) == 36


def test_a_pass_and_the_errors_equal_their_definitions():
    data = np.random.default_rng(1).normal(size=(200, 3))
    before = SelfOrganizingMap(3, 4, ordering_passes=0, convergence_passes=0).fit(data)
    after = SelfOrganizingMap(3, 4, ordering_passes=1, convergence_passes=0, radius=1.5).fit(data)
    steps = np.linalg.norm(before.positions_[:, None] - before.positions_, axis=2)
    pull = np.exp(-(steps[:, before.labels_] ** 2) / (2 * 1.5**2))
    assert after.weights_ == pytest.approx(pull @ data / pull.sum(axis=1, keepdims=True))

    fitted = SelfOrganizingMap(3, 4).fit(data)
    distances = np.linalg.norm(data[:, None] - fitted.weights_, axis=2)
    best, second = distances.argsort(axis=1).T[:2]
    assert fitted.predict(data).tolist() == best.tolist()
    assert fitted.transform(data) == pytest.approx(distances)
    assert fitted.quantization_error(data) == pytest.approx(distances.min(axis=1).mean())
    assert fitted.topographic_error(data) == pytest.approx((steps[best, second] > 1.001).mean())
    assert np.isclose(steps[5], 1).sum() == 6


def test_row_order_and_a_far_origin_change_nothing():
    labels = SelfOrganizingMap(3, 4).fit_predict(SQUARE)
    assert (SelfOrganizingMap(3, 4).fit_predict(SQUARE[::-1] + 1e8)[::-1] == labels).all()


def test_a_sheet_of_units_spreads_along_a_single_input():
    assert len(set(SelfOrganizingMap(2, 3, lattice="rectangular").fit_predict(SQUARE[:, :1]))) == 6


@pytest.mark.parametrize("settings", [{"rows": 0}, {"lattice": "round"}, {"radius": -1}, {"rows": 999, "columns": 999}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(wf.WayfareError, match=r"must|up to"):
        SelfOrganizingMap(**settings).fit(SQUARE)
