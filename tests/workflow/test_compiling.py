"""Other processes compile a job's kernels ahead, and nothing depends on them."""

import importlib
import inspect
import json
import pkgutil
import sys
import time

import numba
import pytest

import wayfare as wf
from wayfare.core import kernels
from wayfare.workflow import compiling

NAMES = [f"times_{factor}" for factor in range(4)]
OUT_OF_DATE = "Run `python tools/list_kernels.py`."


@pytest.fixture
def sums(tmp_path, monkeypatch):
    """A module of new kernels, listed as the job "sums" beside one that is gone and a type that cannot compile."""
    source = "".join(f"@kernel\ndef {name}(values):\n    return {name[-1]} * values[0]\n" for name in NAMES)
    (tmp_path / "sums.py").write_text(f"from wayfare.core.kernels import kernel\n{source}")
    lines = [("sums", "sums:gone", []), ("sums", "sums:times_0", ["bool"])]
    lines += [("sums", f"sums:{name}", ["frozen float64[]"]) for name in NAMES]
    (tmp_path / "list").write_text("\n".join(map(json.dumps, lines)))
    use_list = f"import sys; sys.path += [{str(tmp_path)!r}]; import {compiling.__name__} as c; "
    use_list += f"c.LIST = c.Path({str(tmp_path / 'list')!r}); "
    monkeypatch.setattr(compiling, "_COMMAND", (*compiling._COMMAND[:-1], use_list + compiling._COMMAND[-1]))
    monkeypatch.setattr(compiling, "listed", lambda: lines)
    monkeypatch.setenv("WAYFARE_THREADS", "2")
    monkeypatch.syspath_prepend(tmp_path)
    yield [getattr(importlib.import_module("sums"), name) for name in NAMES]
    del sys.modules["sums"]


def results(sums):
    return [each(kernels.frozen([2])) for each in sums]


def cache_hits(sums):
    return [kernels._compiled[inspect.unwrap(each)].stats.cache_hits.total() for each in sums]


def test_a_call_waits_for_the_helper_and_compiles_later_kernels_meanwhile(sums):
    with compiling.compiling_ahead("sums"):
        time.sleep(0.1)  # for the first task to be handed out
        assert results(sums) == [0, 2, 4, 6]
    assert cache_hits(sums)[:2] == [1, 0]
    assert not kernels.waits


def test_a_helper_finishes_the_kernel_that_it_has_begun_and_no_more(sums):
    with compiling.compiling_ahead("sums"):
        time.sleep(0.1)
    assert [kernels.is_compiled(each) for each in sums] == [True, False, False, False]


@pytest.mark.parametrize("fault", ["dies", "cannot start"])
def test_a_helper_that_fails_costs_nothing(sums, monkeypatch, fault):
    if fault == "dies":
        monkeypatch.setattr(compiling, "_COMMAND", ("-c", "raise SystemExit(1)"))
    else:
        monkeypatch.setattr(sys, "executable", sys.executable + "-gone")
    with compiling.compiling_ahead("sums"):
        assert results(sums) == [0, 2, 4, 6]
    assert cache_hits(sums) == [0] * 4


def test_an_error_does_not_wait_for_the_helper_or_leave_it_running(sums, monkeypatch):
    started, start = [], compiling.subprocess.Popen
    monkeypatch.setattr(compiling, "_COMMAND", ("-c", "import time; time.sleep(60)"))
    monkeypatch.setattr(compiling.subprocess, "Popen", lambda *how: started.append(start(*how)) or started[-1])
    with pytest.raises(KeyboardInterrupt), compiling.compiling_ahead("sums"):
        raise KeyboardInterrupt
    assert [helper.returncode not in (None, 0) for helper in started] == [True]


def test_no_helper_starts_for_another_job_one_thread_or_a_full_cache(sums, monkeypatch, tmp_path):
    def is_helped(job):
        with compiling.compiling_ahead(job):
            return bool(kernels.waits)

    assert not is_helped("diary")
    with monkeypatch.context() as patch:
        patch.setenv("WAYFARE_THREADS", "1")
        assert not is_helped("sums")
    results(sums)
    for each in sums:
        del kernels._compiled[inspect.unwrap(each)]
    assert not is_helped("sums")
    source = tmp_path / "sums.py"
    source.write_text(source.read_text() + "# upgraded\n")
    monkeypatch.setattr(compiling, "_COMMAND", ("-c", ""))
    assert is_helped("sums")


def test_the_list_is_up_to_date():
    wf.build_diary(wf.simulate.town(people=1, days=2).fixes)
    for job, name, kinds in compiling.listed():
        function = inspect.unwrap(pkgutil.resolve_name(name))
        assert len(kinds) == function.__code__.co_argcount, OUT_OF_DATE
        signature = tuple(numba.typeof(compiling.example(kind)) for kind in kinds)
        assert job != "diary" or signature in kernels._compiled[function].signatures, OUT_OF_DATE
