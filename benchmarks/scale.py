"""`wayfare diary` on GeoLife: memory and time at one and ten times the people, on one long life, and on two workers.

python benchmarks/scale.py [memory] [tenfold] [workers]
"""

import sys
import tempfile
from pathlib import Path

import polars as pl
from harness import best_seconds, outside_data, run_command

import wayfare as wf
from wayfare.workflow.cluster import connected


def diary(name, logs, folder, *options):
    seconds, megabytes = run_command("diary", logs, "-o", Path(folder, name), *options)
    print(f"{name}: {seconds:.1f} s, {megabytes:.0f} MB", flush=True)
    return seconds


def memory(folder):
    diary("GeoLife", outside_data("geolife"), folder)
    fixes = wf.Diary.load(Path(folder, "GeoLife")).fixes.head(10_000_000)
    every_ten_seconds = pl.datetime(2020, 1, 1, time_zone="UTC") + pl.duration(seconds=10 * pl.int_range(pl.len()))
    fixes.select("lat", "lon", time=every_ten_seconds).write_parquet(Path(folder, "one.parquet"))
    diary("one person, 10 million fixes in three years", Path(folder, "one.parquet"), folder)


def tenfold(folder):
    logs = Path(folder, "logs")
    for copy in range(10):
        for person in outside_data("geolife").iterdir():
            for file in (file for file in person.rglob("*") if file.is_file()):
                link = logs / f"{copy}{person.name}" / file.relative_to(person)
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(file)
    once = diary("once", outside_data("geolife"), folder)
    print(f"{diary('ten times the people', logs, folder) / once:.1f} times the time")


def workers(folder):
    one, two = (diary(f"{count} workers", outside_data("geolife"), folder, "--workers", count) for count in (1, 2))
    print(f"As whole commands, two workers are {one / two:.2f} times as fast as one")

    def when_running(count):
        with connected(workers=count) as client:
            return best_seconds(
                lambda: wf.build_saved_diary(outside_data("geolife"), Path(folder, "on"), client=client), 2
            )

    one, two = when_running(1), when_running(2)
    print(f"On a cluster that is already running: {one:.1f} s and {two:.1f} s, {one / two:.2f} times as fast")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["memory", "tenfold", "workers"]:
        with tempfile.TemporaryDirectory() as scratch:
            {"memory": memory, "tenfold": tenfold, "workers": workers}[part](scratch)
