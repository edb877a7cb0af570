"""What we ask of Numba beyond its defaults, and what happens where a later one lacks the private names."""

import importlib.util
import inspect

import numba
import pytest
from numba.core import caching, event

from wayfare.core import compiler, kernels

SOURCE = """
from wayfare.core.kernels import kernel

@kernel
def inner(number):
    return number + 1

@kernel
def middle(number):
    return 2 * inner(number)

@kernel
def outer(number):
    return inner(number) + middle(number)
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Gives the kernel `outer` anew each time, as a new process would see it."""
    (tmp_path / "nested.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)

    def load():
        spec = importlib.util.spec_from_file_location("nested", tmp_path / "nested.py")
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        return module.outer

    return load


def compiled_by(outer):
    with event.install_recorder("numba:compile") as recorder:
        assert outer(1.0) == 6
    return [each.data["dispatcher"].py_func.__name__ for _, each in recorder.buffer if each.is_start]


def test_a_callee_is_compiled_once_and_then_everything_is_read_from_the_cache(load):
    assert not kernels.is_compiled(load())
    assert compiled_by(load()) == ["outer", "inner", "middle"]
    assert kernels.is_compiled(load())
    assert compiled_by(load()) == []


def test_a_numba_without_the_private_names_still_compiles_and_caches(load, monkeypatch):
    class LaterCache:
        def __init__(self, function):
            pass

    monkeypatch.setattr(compiler, "FunctionCache", LaterCache)
    monkeypatch.setattr(compiler, "_QuickCache", LaterCache)
    monkeypatch.delattr(numba.core, "targetconfig")
    assert kernels.is_compiled(load())  # so no helper is started
    assert compiled_by(load()) == ["outer", "inner", "middle", "inner"]
    assert compiled_by(outer := load()) == []
    assert type(kernels._compiled[inspect.unwrap(outer)]._cache) is caching.FunctionCache


def test_kernels_run_where_no_folder_can_hold_a_cache(load, monkeypatch):
    monkeypatch.setattr(caching.CacheImpl, "_locator_classes", [])
    assert kernels.is_compiled(load())
    assert compiled_by(load()) == compiled_by(load()) != []
