"""Time and memory as the input grows, and as the machine fills.

python benchmarks/scale.py [run] [memory] [life] [tenfold] [files] [training] [sharing] [workers]

run       `wayfare run` on GeoLife and on the taxis
memory    `wayfare diary` on GeoLife
life      `wayfare diary` and `run` on one person at a fix a second, for 200 days and for two years
tenfold   `wayfare diary` on ten times GeoLife's people
files     `wayfare diary --user` on 2,000 and 20,000 small files
training  each task but destination, on 30 and 300 simulated people
sharing   one run alone, and two side by side, with default threads and with one
workers   one Dask worker and two
"""

import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from harness import SHARED, best_seconds, outside_data, run_command

import wayfare as wf
from wayfare.workflow.cluster import connected


def diary(name, logs, folder, *options):
    seconds, megabytes = run_command("diary", logs, "-o", Path(folder, name), *options)
    print(f"{name}: {seconds:.1f} s, {megabytes:.0f} MB", flush=True)
    return seconds


def memory(folder):
    diary("GeoLife", outside_data("geolife"), folder)


def run(folder):
    for name, logs, *options in (
        ("GeoLife", outside_data("geolife")),
        ("taxis", SHARED / "data" / "cabs", "--trips-by", "occupied"),
    ):
        before = sum(os.times()[2:4])
        seconds, megabytes = run_command("run", logs, "-o", Path(folder, name), *options)
        print(
            f"run, {name}: {sum(os.times()[2:4]) - before:.0f} CPU s, {seconds:.0f} s, {megabytes:.0f} MB", flush=True
        )


def commuter(seconds):
    """Fixes at these seconds of a life between home, work, lunch and a shop."""
    hour, noise = seconds % 86_400 / 3600, np.random.default_rng(seconds[0]).normal(0, 3e-5, (2, len(seconds)))
    east = np.interp(hour, [8, 8.5, 17, 17.3, 17.6, 17.9], [0, 0.1, 0.1, 0.05, 0.05, 0])
    north = np.interp(hour, [12, 12.2, 12.8, 13], [0, 0.007, 0.007, 0]) * (seconds // 86_400 % 3 - 1)
    time = pl.Series((seconds + 1_717_200_000) * 10**6).cast(pl.Datetime("us", "UTC"))
    return pl.DataFrame({"time": time, "lat": (48 + north + noise[0]).round(6), "lon": (11 + east + noise[1]).round(6)})


def life(folder):
    logs = Path(folder, "logs")
    logs.mkdir()
    for first, days in (0, 200), (200, 730):
        for day in range(first, days, 10):
            fixes = commuter(np.arange(day * 86_400, (day + 10) * 86_400))
            fixes.with_columns(user_id=pl.lit("a")).write_parquet(logs / f"{day:04}.parquet")
        diary(f"{days} days", logs, folder)
        print("its run: {:.1f} s, {:.0f} MB".format(*run_command("run", logs, "-o", Path(folder, f"run {days}"))))


def files(folder):
    logs = Path(folder, "logs")
    logs.mkdir()
    for first, count in (0, 2_000), (2_000, 20_000):
        for number in range(first, count):
            commuter(30 * np.arange(20 * number, 20 * number + 20)).write_csv(logs / f"{number:05}.csv")
        diary(f"{count:,} files", logs, folder, "--user", "a")


def surveyed_town(people):
    town = wf.simulate.town(people=people, days=14, seed=11)
    return wf.match_diaries(wf.read_trips(town.reported().trips), wf.build_diary(town.fixes)).diary


def training(_):
    towns = [surveyed_town(people) for people in (30, 300)]
    for model in wf.NextPlaceModel(), wf.ActivityModel(), wf.ModeModel():
        few, many = (best_seconds(partial(model.fit, town), 2) for town in towns)
        print(f"{model.TASK}: {few:.2f} s and {many:.2f} s, {many / few:.1f} times as long", flush=True)


def sharing(folder):
    wf.simulate.town(people=30, days=14).fixes.write_parquet(logs := Path(folder, "logs.parquet"))

    def runs(count, **env):
        def one(number):
            return run_command("run", logs, "-o", tempfile.mkdtemp(dir=folder), env=env)[0]

        with ThreadPoolExecutor(count) as pool:
            return max(pool.map(one, range(count)))

    runs(1)  # to fill the kernels' cache
    alone, both, on_one_thread = runs(1), runs(2), runs(2, WAYFARE_THREADS="1")
    print(f"One run {alone:.1f} s; two {both:.1f} s, {both / alone:.2f} times as long")
    print(f"Two with one thread each: {on_one_thread:.1f} s")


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
            outputs = (Path(folder, f"on {count}, {turn}") for turn in range(2))  # replacing a diary is other work
            return best_seconds(lambda: wf.build_saved_diary(outside_data("geolife"), next(outputs), client=client), 2)

    one, two = when_running(1), when_running(2)
    print(f"On a cluster that is already running: {one:.1f} s and {two:.1f} s, {one / two:.2f} times as fast")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (run, memory, life, tenfold, files, training, sharing, workers)}
    for part in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[part](scratch)
