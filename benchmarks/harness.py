"""What every benchmark shares: where the data is, and how a call is timed."""

import importlib.util
import os
import subprocess
import sys
import time
from contextlib import suppress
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


def best_seconds(call, repeats=3, clock=time.perf_counter):
    """The shortest time of a few calls: wall time, unless another `clock` is given."""
    times = []
    for _ in range(repeats):
        started = clock()
        call()
        times.append(clock() - started)
    return min(times)


def run_command(*arguments, cwd=None, env=None):
    """The wall seconds and peak megabytes of one `wayfare` command in a process of its own."""
    import psutil

    command = [Path(sys.executable).with_name("wayfare"), *map(str, arguments)]
    started, peak = time.perf_counter(), 0
    process = subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, cwd=cwd, env=os.environ | (env or {})
    )
    with process, suppress(psutil.Error):  # sampled, as the kernel's own peak counts the parent at the fork
        watched = psutil.Process(process.pid)
        while process.poll() is None:
            peak = max(peak, watched.memory_info().rss)
            time.sleep(0.01)
        if process.returncode:
            sys.exit(process.stderr.read().decode())
    return time.perf_counter() - started, peak / 1e6


def print_race(job, ours_s, peer, peer_s):
    print(f"{job}: Wayfare {ours_s:.3g} s, {peer} {peer_s:.3g} s, {peer_s / ours_s:.1f} times as fast", flush=True)
