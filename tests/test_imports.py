"""Importing Wayfare is quick, and changes nothing outside it."""

import importlib
import logging
import subprocess
import sys
from pathlib import Path

import pytest

import wayfare
from wayfare.core import compiler, kernels

PACKAGE = Path(wayfare.__file__).parent

# The libraries are imported before the first look, since what they do at import is not ours to change.
IMPORT_EVERYTHING = """
import ast, atexit, csv, decimal, importlib, locale, logging, os, random, signal, socket, sys, threading, warnings
from pathlib import Path
import matplotlib, numba.core.event, numpy as np, PIL.Image, polars as pl

package = Path(sys.argv[1])
files = sorted(package.rglob("*.py"))
for file in files:
    for node in ast.parse(file.read_bytes()).body:
        if isinstance(node, ast.Import | ast.ImportFrom) and "wayfare" not in ast.unparse(node):
            exec(ast.unparse(node), {})

def state():
    umask = os.umask(0)
    os.umask(umask)
    loggers = logging.getLogger(), logging.getLogger("wayfare")
    return {
        "csv": (csv.field_size_limit(), csv.list_dialects()),
        "process": (dict(os.environ), os.getcwd(), umask, threading.active_count(), atexit._ncallbacks()),
        "signals": [signal.getsignal(number) for number in signal.valid_signals()],
        "python": (sys.getrecursionlimit(), list(sys.path), sys.excepthook, sys.stdout, socket.getdefaulttimeout()),
        "formats": (locale.setlocale(locale.LC_ALL), repr(decimal.getcontext())),
        "warnings": (list(warnings.filters), warnings.showwarning),
        "logging": [(each.level, list(each.handlers)) for each in loggers],
        "random": (random.getstate(), np.random.get_state()[1].tobytes()),
        "numpy": (np.geterr(), np.get_printoptions()),
        "polars": pl.Config.state(),
        "matplotlib": dict(dict.items(matplotlib.rcParams)),
        "pillow": PIL.Image.MAX_IMAGE_PIXELS,
        "numba": {kind: list(each) for kind, each in numba.core.event._registered.items() if each},
    }

before = state()
for file in files:
    name = ".".join(file.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__")
    importlib.import_module(name)
    if changed := [part for part, value in state().items() if value != before[part]]:
        sys.exit(f"Importing {name} changed {changed}")
"""


def run_python(*arguments):
    done = subprocess.run([sys.executable, "-c", *arguments], capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_no_module_changes_global_state():
    run_python(IMPORT_EVERYTHING, PACKAGE)


def test_the_package_and_the_command_load_no_heavy_library():
    loaded = run_python("import sys, wayfare, wayfare.cli; print(*sys.modules)").split()
    assert {"numpy", "polars", "numba", "pyarrow", "matplotlib"}.isdisjoint(loaded)


def test_the_command_searches_for_blas_only_if_it_may_have_threads():
    code = (
        "import os, sys; from wayfare.core import process; os.environ['OPENBLAS_NUM_THREADS'] = sys.argv[1]\n"
        "process.claim(); from wayfare.core.threads import serial_blas\n"
        "with serial_blas(): print('threadpoolctl' in sys.modules)"
    )
    assert [run_python(code, threads).strip() for threads in "12"] == ["False", "True"]


def test_the_command_puts_off_only_its_first_collection_of_garbage():
    code = (
        "import gc; from wayfare.core import process; process.claim(); first = gc.get_threshold()[0]\n"
        "kept = [[] for _ in range(2 * first)]; print(first // gc.get_threshold()[0])"
    )
    assert int(run_python(code)) > 1


@pytest.mark.parametrize("stub", sorted(PACKAGE.rglob("__init__.pyi")), ids=lambda stub: stub.parent.name)
def test_every_public_name_is_there(stub):
    package = importlib.import_module(".".join(stub.parent.relative_to(PACKAGE.parent).parts))
    assert package.__all__
    assert [name for name in package.__all__ if not hasattr(package, name)] == []


def test_the_first_compilation_is_announced_once(monkeypatch, caplog):
    monkeypatch.setattr(compiler._AnnouncingCompiler, "said", False)
    twice = kernels.kernel(eval("lambda number: 2 * number"))  # with no file it has no cache
    with caplog.at_level(logging.INFO, "wayfare"):
        assert (twice(1), twice(1.5)) == (2, 3)
    assert caplog.text.count("Compiling") == 1
