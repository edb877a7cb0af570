"""What every benchmark shares: where the data is, and how a call is timed."""

import importlib.util
import os
import sys
import time
from pathlib import Path

SHARED = Path(__file__).parents[2] / "shared"


def outside_data(name):
    """A data set that cannot be redistributed, under $WAYFARE_DATA."""
    folder = Path(os.environ.get("WAYFARE_DATA", "")) / name
    if not folder.exists():
        sys.exit(f"Set WAYFARE_DATA to the folder that holds {name}/; see docs/figures.md.")
    return folder


def protocol(name):
    """One of the fixed scorers in ../shared/protocols, as a module."""
    spec = importlib.util.spec_from_file_location(name, SHARED / "protocols" / f"{name}.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def best_seconds(call, repeats=3):
    """The shortest wall time of a few calls."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return min(times)


def print_race(job, ours_s, peer, peer_s):
    print(f"{job}: Wayfare {ours_s:.3g} s, {peer} {peer_s:.3g} s, {peer_s / ours_s:.1f} times as fast", flush=True)
