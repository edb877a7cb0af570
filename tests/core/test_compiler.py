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


@pytest.mark.skipif(numba.version_info.short > compiler._NEWEST_CHECKED, reason="callees are compiled in full there")
def test_only_the_caller_is_turned_into_machine_code(load, monkeypatch):
    library, assembled = numba.core.codegen.JITCodeLibrary, []
    assemble = library._finalize_specific
    monkeypatch.setattr(library, "_finalize_specific", lambda self: assembled.append(self.name) or assemble(self))
    assert {*compiled_by(load())} & {*assembled} == {"outer"}


def test_a_numba_without_the_private_names_still_compiles_and_caches(load, monkeypatch):
    class LaterCache:
        def __init__(self, function):
            pass

    monkeypatch.setattr(compiler, "FunctionCache", LaterCache)
    monkeypatch.setattr(compiler, "_QuickCache", LaterCache)
    monkeypatch.delattr(numba.core, "targetconfig")
    monkeypatch.delattr(numba.core.codegen, "JITCodeLibrary")
    monkeypatch.setattr(compiler, "_NEWEST_CHECKED", (0, 0))
    assert kernels.is_compiled(load())  # so no helper is started
    assert compiled_by(load()) == ["outer", "inner", "middle", "inner"]
    assert compiled_by(outer := load()) == []
    assert type(kernels._compiled[inspect.unwrap(outer)]._cache) is caching.FunctionCache


def test_kernels_run_where_no_folder_can_hold_a_cache(load, monkeypatch):
    monkeypatch.setattr(caching.CacheImpl, "_locator_classes", [])
    assert kernels.is_compiled(load())
    assert compiled_by(load()) == compiled_by(load()) != []
