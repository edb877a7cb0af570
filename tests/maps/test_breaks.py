import json
from fractions import Fraction
from itertools import combinations, pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wayfare as wf
from wayfare.maps.breaks import METHODS, exact, rules, suggest_k

small = st.lists(st.integers(-30, 30), min_size=1, max_size=10)
anything = st.lists(
    st.one_of(st.integers(-5, 5).map(float), st.floats(-1e12, 1e12, allow_subnormal=False), st.just(np.nan)),
    min_size=1,
    max_size=30,
).filter(lambda values: not np.isnan(values).all())


def cost(classes, method):
    """In exact arithmetic."""
    total = 0
    for members in filter(None, ([Fraction(value) for value in sorted(members)] for members in classes)):
        if method == "optimal":
            total += sum(abs(value - members[len(members) // 2]) for value in members)
        else:
            total += sum(value**2 for value in members) - sum(members) ** 2 / len(members)
    return total


def brute_force(values, k, method):
    ordered = sorted(values)
    splits = combinations(range(1, len(ordered)), min(k, len(ordered)) - 1)
    return min(cost([ordered[a:b] for a, b in pairwise((0, *cuts, len(ordered)))], method) for cuts in splits)


def classes_of(values, breaks):
    return [np.asarray(values, float)[breaks.labels == label].tolist() for label in range(breaks.k)]


@pytest.mark.parametrize("method", ["optimal", "jenks"])
@given(small, st.integers(1, 5), st.sampled_from([0, 1e9, -4e15]), st.sampled_from([(), (1e18,), (-1e14, 1e15)]))
def test_exact_methods_equal_brute_force(method, values, k, offset, outliers):
    values = [value + offset for value in values] + list(outliers)
    k += len(outliers)
    breaks = wf.class_breaks(values, k, method=method)
    best, whole = brute_force(values, k, method), cost([values], method)
    assert cost(classes_of(values, breaks), method) == best
    assert (breaks.gadf if method == "optimal" else breaks.gvf) == pytest.approx(1 - best / whole if whole else 1)


@pytest.mark.parametrize("method", ["optimal", "jenks"])
@pytest.mark.parametrize("blocks", [2, 10, 40])
def test_ruling_out_blocks_never_loses_the_optimum(method, blocks, monkeypatch):
    random = np.random.default_rng(blocks)
    for k in (2, 3, 6, 9):
        for values in (
            random.random(2000),
            random.standard_cauchy(2000),
            random.lognormal(5, 1, 4000).round(),
            random.normal(size=2000) + 50 * random.integers(0, 5, 2000),
            np.arange(2000.0),
            np.r_[np.zeros(3000), random.random(1500), 1e9],
        ):
            fits = []
            for per_class in (10**9, blocks):
                monkeypatch.setattr(exact, "_BLOCKS_PER_CLASS", per_class)
                breaks = wf.class_breaks(values, k, method=method)
                parts = [values[breaks.labels == label] for label in range(k)]
                fits.append(
                    sum(np.abs(p - np.median(p)).sum() if method == "optimal" else p.var() * len(p) for p in parts)
                )
            assert fits[1] == pytest.approx(fits[0], rel=1e-10)


@pytest.mark.parametrize("method", METHODS)
@given(anything, st.integers(1, 7))
def test_every_method_keeps_the_contract(method, values, k):
    values = np.array(values)
    breaks = wf.class_breaks(values, k, method=method, weights=np.arange(len(values)) + 1)
    present = ~np.isnan(values)
    assert (breaks.labels[~present] == -1).all()
    assert np.bincount(breaks.labels[present], minlength=breaks.k).tolist() == breaks.counts.tolist()
    assert (breaks.edges[0], breaks.edges[-1]) == (np.nanmin(values), np.nanmax(values))
    assert len(breaks.edges) - 1 == len(breaks.legend()) == breaks.k <= k
    assert -1e-9 <= breaks.gadf <= wf.class_breaks(values, k).gadf + 1e-9
    for edges in (breaks.edges, breaks.rounded().edges):
        assert (np.diff(edges) >= 0).all()
        assert edges[0] <= np.nanmin(values) <= np.nanmax(values) <= edges[-1]
        assert (np.searchsorted(edges[1:-1], values[present], "left") == breaks.labels[present]).all()
    if method in ("optimal", "jenks", "max_gaps", "quantiles", "equal_area"):
        assert np.count_nonzero(breaks.counts) == min(k, len(np.unique(values[present])))


@pytest.mark.parametrize("method", METHODS)
def test_classes_do_not_depend_on_order_origin_or_scale(method):
    values = np.random.default_rng(0).lognormal(4, 1, 300).round()

    def labels(numbers):
        return wf.class_breaks(numbers, 5, method=method, weights=np.ones(300)).labels.tolist()

    assert labels(values) == labels(values + 1e12) == labels(values * 2.0**600) == labels(values[::-1])[::-1]


@pytest.mark.parametrize(
    ("method", "values", "k", "sizes"),
    [
        ("equal_interval", [0, 0.3, 0.6, 0.9], 3, [2, 1, 1]),
        ("equal_interval", [0, 1, 100], 4, [2, 0, 0, 1]),
        ("max_gaps", [1, 2, 10, 11, 12, 30], 3, [2, 3, 1]),
        ("quantiles", range(12), 4, [3, 3, 3, 3]),
        ("quantiles", [0] * 20 + list(range(1, 10)), 4, [20, 3, 3, 3]),
        ("quantiles", list(range(9)) + [9] * 20, 4, [3, 3, 3, 20]),
        ("head_tail", [1] * 8 + [10, 10, 10, 100], 5, [11, 1]),
        ("head_tail", [1] * 20 + [30, 30, 30, 100], 5, [20, 3, 1]),
        ("std_mean", [-4, -1, 0, 0, 1, 4], 4, [1, 3, 1, 1]),
        ("som", [1, 2, 3, 50, 51, 100], 3, [3, 2, 1]),
    ],
)
def test_known_sizes(method, values, k, sizes):
    assert wf.class_breaks(values, k, method=method).counts.tolist() == sizes


def test_equal_area_shares_out_the_weights_of_present_values():
    breaks = wf.class_breaks([4, None, 1, 2, 3], 2, method="equal_area", weights=[3, None, 1, 1, 1])
    assert breaks.labels.tolist() == [1, -1, 0, 0, 0]


def test_pooling_long_input_hardly_moves_the_som(monkeypatch):
    values = np.random.default_rng(0).lognormal(size=30_000)
    pooled = wf.class_breaks(values, 5, method="som").edges
    monkeypatch.setattr(rules, "_MOST_SOM_VALUES", 10**9)
    assert pooled == pytest.approx(wf.class_breaks(values, 5, method="som").edges, rel=0.01)


@pytest.mark.parametrize(
    "values",
    [
        [1, None, 9],
        pl.Series([1, None, 9]),
        pd.Series([1, None, 9], dtype="Int64"),
        np.ma.array([1, 5, 9], mask=[0, 1, 0]),
    ],
)
def test_missing_values_in_any_container(values):
    assert wf.class_breaks(values, 5).labels.tolist() == [0, -1, 1]


def test_legends_are_round_and_unambiguous():
    assert wf.class_breaks([3, 4, 7, 130, 170, 2400], 3).legend() == ["3 – 100", "101 – 1,000", "1,001 – 2,400"]
    assert wf.class_breaks([0.0121, 0.047, 0.0512, 0.3], 2).legend() == ["0.012 – 0.200", "0.200 – 0.300"]
    assert wf.class_breaks([-2.5, -2.4, 3.5], 2).legend() == ["−2.5 to 0.0", "0.0 to 3.5"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"values": []}, "no values"),
        ({"values": [1, np.inf]}, "finite"),
        ({"values": ["a"]}, "must be numbers"),
        ({"values": np.ones((3, 2))}, "one column"),
        ({"k": 0}, "from 1 to"),
        ({"k": 2.5}, "whole number"),
        ({"method": "best"}, "one of optimal"),
        ({"method": "equal_area"}, "needs weights"),
        ({"method": "equal_area", "weights": [1]}, "3 values but 1"),
        ({"method": "equal_area", "weights": [1, -1, 1]}, "zero or more"),
    ],
)
def test_bad_input_is_explained(arguments, message):
    with pytest.raises(wf.WayfareError, match=message):
        wf.class_breaks(**{"values": [1, 2, 3]} | arguments)


def test_the_greek_prefectures(shared):
    density = pl.read_csv(shared / "data/areas/prefectures_1991.csv")["density_de_facto"]
    assert [round(wf.class_breaks(density, k).gadf, 4) for k in range(3, 8)] == [0.6099, 0.7244, 0.7972, 0.8424, 0.8783]
    assert wf.class_breaks(density, method="jenks").counts.tolist() == [18, 24, 7, 2, 1]
    assert suggest_k(density) == 6


def test_the_command_compares_methods_and_suggests_k(tmp_path, wayfare_command):
    table = tmp_path / "zones.csv"
    table.write_text("name;rate;area\na;1,5;1\nb;1,6;1\nc;20,5;1\nd;21;1\ne;n/a;1\nf;50;1\ng;90;3\nh;91;1\n")
    result = json.loads(wayfare_command("breaks", table, "--value", "Rate", "--json", "-o", tmp_path / "out.csv").out)
    assert (result["k"], result["missing"]) == (3, 1)
    assert [row["method"] for row in result["methods"]] == list(METHODS)
    assert pl.read_csv(tmp_path / "out.csv")["class_optimal"].to_list() == [1, 1, 2, 2, None, 2, 3, 3]
    assert "Suggested k: 3" in wayfare_command("breaks", table, "--value", "rate").out
    assert "row 5" in wayfare_command("breaks", table, "--value", "area", "--weights", "rate", status=2).err
    assert "--value" in wayfare_command("breaks", table, status=2).err
    assert "row 1" in wayfare_command("breaks", table, "--value", "name", status=2).err
    assert "also the input" in wayfare_command("breaks", table, "--value", "rate", "-o", table, status=2).err
