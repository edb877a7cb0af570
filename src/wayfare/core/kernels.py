"""Compiled kernels, and the arrays that they take."""

import inspect
import threading
from collections.abc import Callable, Iterable
from functools import wraps
from itertools import pairwise
from types import ModuleType
from typing import Any, TypeVar, cast

import numpy as np
import polars as pl

from wayfare.core.process import hiding
from wayfare.core.types import Array, Floats, Ints

Function = TypeVar("Function", bound=Callable[..., Any])

_lock = threading.Lock()
_unknown_to_numba: list[tuple[Callable[..., Any], Callable[..., Any]]] = []  # what is called, and what to compile
_compiled: dict[Callable[..., Any], Callable[..., Any]] = {}
waits: dict[Callable[..., Any], Callable[[], None]] = {}  # for a kernel that another process may be compiling


def kernel(function: Function) -> Function:
    """Compile a serial loop that frees the GIL. Numba's own threading is unsafe under threads and forks."""

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if function not in _compiled and (wait := waits.get(call)):
            wait()
        return (_compiled.get(function) or _dispatcher(function))(*arguments, **keywords)

    _unknown_to_numba.append((call, function))
    return cast(Function, call)


def formula(function: Function) -> Function:
    """Mark a NumPy formula that serves arrays from Python and single numbers inside kernels."""
    _unknown_to_numba.append((function, function))
    return function


def is_compiled(function: Callable[..., Any]) -> bool:
    """Whether this kernel is ready for some arguments, here or in the cache."""
    function = inspect.unwrap(function)
    return function in _compiled or bool(_compiler().is_cached(function))


def compile_for(function: Callable[..., Any], arguments: Iterable[Any]) -> None:
    """Compile this kernel for arguments of the same types as these, and do not run it."""
    _compiler().compile_for(_dispatcher(inspect.unwrap(function)), arguments)


def _compiler() -> ModuleType:
    with hiding("scipy", "yaml"):  # Numba would check the one's version, and read a settings file with the other
        from wayfare.core import compiler
    return compiler


def _dispatcher(function: Callable[..., Any]) -> Callable[..., Any]:
    compiler = _compiler()
    with _lock:
        while _unknown_to_numba:
            compiler.allow_in_kernels(*_unknown_to_numba.pop())
        return _compiled.setdefault(function, compiler.compiled(function))


def frozen(values: pl.Series | Array, dtype: Any = np.float64) -> Array:
    """A contiguous read-only view, as Polars gives: one array type means one compilation. Times become microseconds."""
    if isinstance(values, pl.Series):  # NumPy joins chunks faster, as it asks for huge pages
        chunks = (
            values.to_physical().get_chunks() if len(values) > 10_000 * values.n_chunks() else [values.to_physical()]
        )
        values = np.concatenate([chunk.to_numpy() for chunk in chunks]) if chunks[1:] else chunks[0].to_numpy()
    view = np.ascontiguousarray(values, dtype=dtype).view()
    view.flags.writeable = False
    return view


def run_offsets(keys: pl.Series) -> Ints:
    """Where each run of equal keys starts, then the length: run i is rows offsets[i] to offsets[i + 1]."""
    offsets = np.zeros(1, np.int64)
    if keys.is_empty():
        return offsets
    return np.concatenate([offsets, np.cumsum(keys.rle().struct.field("len").to_numpy(), dtype=np.int64)])


@kernel
def factorised(keys: Ints) -> tuple[Ints, Ints]:
    """A number for each key, from 0 in order of first appearance; and the row of each number's first appearance."""
    bits = 1
    while 1 << bits < 2 * len(keys):
        bits += 1
    slots = np.full(1 << bits, -1, np.int32)  # an open hash table of numbers
    numbers, firsts, count = np.empty(len(keys), np.int64), np.empty(len(keys), np.int64), 0
    for row, key in enumerate(keys):
        slot = (key * 0x2545F4914F6CDD1D >> 64 - bits) & (len(slots) - 1)
        while slots[slot] >= 0 and keys[firsts[slots[slot]]] != key:
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] < 0:
            slots[slot], firsts[count] = count, row
            count += 1
        numbers[row] = slots[slot]
    return numbers, firsts[:count]


@kernel
def count_below(ordered: Array, value: float, or_equal: bool) -> int:
    """`np.searchsorted` for kernels. Numba's own takes far longer to compile, as does its median."""
    low, high = 0, len(ordered)
    while low < high:
        middle = (low + high) // 2
        if ordered[middle] < value or (or_equal and ordered[middle] == value):
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def lowest_at(values: Floats, first: int, end: int) -> int:
    """`first + np.argmin(values[first:end])` for kernels, where no value is NaN."""
    best = first
    for at in range(first + 1, end):
        if values[at] < values[best]:
            best = at
    return best


@kernel
def sorted_median(values: Floats) -> float:
    """The median of one or more values, which it sorts in place, by Shell's method."""
    gap = len(values)
    while gap > 1:
        gap = gap // 3 + 1
        for at in range(gap, len(values)):
            value, to = values[at], at
            while to >= gap and values[to - gap] > value:
                values[to], to = values[to - gap], to - gap
            values[to] = value
    return float(values[(len(values) - 1) // 2] + values[len(values) // 2]) / 2


def spanned(firsts: Ints, sizes: Ints) -> Ints:
    """Every index in these runs, one run after another."""
    return np.asarray(np.repeat(firsts - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum()))


def even_batches(offsets: Ints, rows: int) -> list[tuple[int, int]]:
    """Ranges of whole runs, as (first run, last run + 1), of about `rows` rows each."""
    cuts = np.searchsorted(offsets, np.arange(offsets[0], offsets[-1], max(rows, 1)))
    return list(pairwise(sorted({0, *cuts.tolist(), len(offsets) - 1})))
