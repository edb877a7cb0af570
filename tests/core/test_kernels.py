"""Kernels' helpers, and the rule for threads."""

import os
import subprocess
import sys
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from threadpoolctl import threadpool_info, threadpool_limits

from wayfare.core.errors import InputError
from wayfare.core.geodesy import nearest_few
from wayfare.core.graphs import linked_groups
from wayfare.core.kernels import count_below, lowest_at, sorted_median
from wayfare.core.threads import map_threads, thread_count, working_ahead


@given(st.lists(st.integers(-9, 9), min_size=1, max_size=60), st.integers(-10, 10))
def test_the_lowest_the_median_and_the_search_are_numpys(numbers, wanted):
    values = np.array(numbers, float)
    first = wanted % len(values)
    assert lowest_at(values, first, len(values)) == first + np.argmin(values[first:])
    assert sorted_median(values) == np.median(numbers)
    assert values.tolist() == sorted(numbers)
    for side in "left", "right":
        assert count_below(values, float(wanted), side == "right") == np.searchsorted(values, wanted, side)


@pytest.mark.parametrize("known", [2, 40])
def test_few_points_have_the_neighbours_that_a_tree_finds(known):
    points = np.random.default_rng(0).normal(0, 100, (known + 30, 3))
    expected = KDTree(points[:known]).query(points[known:], 4, distance_upper_bound=120)
    np.testing.assert_allclose(nearest_few(points[:known], points[known:], 4, 120), expected)


@given(st.lists(st.tuples(st.integers(0, 24), st.integers(0, 24)), max_size=30))
def test_linked_groups_are_scipys(links):
    ends, graph = np.array(links, int).reshape(-1, 2).T, np.zeros((25, 25))
    graph[*ends] = 1
    np.testing.assert_array_equal(linked_groups(25, *ends), connected_components(graph, directed=False)[1])


def test_work_within_work_shares_the_threads(monkeypatch):
    monkeypatch.setenv("WAYFARE_THREADS", "6")
    assert map_threads(lambda _: thread_count(), range(2)) == [3, 3]
    assert map_threads(lambda _: thread_count(), range(9)) == [1] * 9
    assert thread_count() == 6
    monkeypatch.setenv("WAYFARE_THREADS", "many")
    with pytest.raises(InputError, match="WAYFARE_THREADS"):
        thread_count()


def test_a_second_thread_works_ahead_and_its_errors_come_in_turn(monkeypatch):
    monkeypatch.setenv("WAYFARE_THREADS", "2")
    both = threading.Barrier(2, timeout=30)
    with working_ahead([both.wait, both.wait, lambda: 1 / 0, lambda: "last"]) as calls:
        assert {calls[0](), calls[1]()} == {0, 1}
        with pytest.raises(ZeroDivisionError):
            calls[2]()
        assert calls[3]() == "last"


@pytest.mark.parametrize("threads", ["1", "2"])
def test_work_ahead_is_dropped_on_leaving(monkeypatch, threads):
    monkeypatch.setenv("WAYFARE_THREADS", threads)
    done = []
    with working_ahead([print, lambda: threading.Event().wait(0.3), lambda: done.append(True)]):
        pass
    assert not done


def test_blas_has_one_thread_in_a_pool_and_gets_its_own_back(monkeypatch):
    def blas_threads(_=None):
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    monkeypatch.setenv("WAYFARE_THREADS", "2")
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        assert map_threads(blas_threads, range(2)) == [{1} if before else set()] * 2
        assert blas_threads() == before


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="no CPU affinity here")
def test_only_the_allowed_cores_count():
    code = (
        "import os; os.sched_setaffinity(0, {min(os.sched_getaffinity(0))});"
        "from wayfare.learn.boosting import boosting_threads; print(boosting_threads())"
    )
    unset = {name: value for name, value in os.environ.items() if not name.endswith("THREADS")}
    assert subprocess.check_output([sys.executable, "-c", code], env=unset, text=True).strip() == "1"
