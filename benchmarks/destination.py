"""Destination prediction under ../shared/protocols/destination.py.

    destination.py speed             fitting the demo town, and the cost of a live update
    destination.py geolife|cabs      the protocol's figures, calibration, arrival times, time and memory
    destination.py geolife validate  the same on a cut of the history alone; tune on this, never on the test
    destination.py cabs logs         train on the raw logs of the history's period, as `run --trips-by occupied` does

Tasks are cut once and kept in the system's temporary folder.
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from harness import SHARED, outside_data, protocol

import wayfare as wf
from wayfare.predict.destination.scoring import calibration_error

PROTOCOL = protocol("destination")
TASKS = Path(tempfile.gettempdir()) / "wayfare-destination"
BEST_PEERS = {
    "geolife": "hits 46.0, 55.6, 78.2",
    "cabs": "hits 21.6, 36.7, 76.2; mean error 2283, 1234, 527 m; about 420 s to train",
}


def task(name, *, validate=False):
    folder = TASKS / name
    if not (folder / "trips.parquet").exists():
        if name == "geolife":
            cut = PROTOCOL.geolife_trips(PROTOCOL.read_geolife(outside_data("geolife")))
        else:
            cut = PROTOCOL.cab_trips(pl.read_parquet(SHARED / "data" / "cabs" / "cabs.parquet"))
        PROTOCOL.write_task(*cut, folder)
        cut[1].write_parquet(folder / "trips.parquet")
    if not validate:
        return folder
    if not (folder / "validate" / "truth.parquet").exists():
        fixes = pl.read_parquet(folder / "history.parquet")
        trips = PROTOCOL.plausible(fixes, min_fixes=2)
        position = pl.col("start").rank("ordinal") / pl.len()
        trips = trips.with_columns(
            is_history=position.over("user_id") <= 0.75 if name == "geolife" else position <= 0.9
        )
        asked = pl.col("is_history") | (pl.col("trip_id").hash() % 3 == 0) | (name == "geolife")
        PROTOCOL.write_task(fixes, trips.filter(asked), folder / "validate")
    return folder / "validate"


def accuracy(name, option=None):
    folder = task(name, validate=option == "validate")
    history, prefixes = (pl.read_parquet(folder / f"{part}.parquet") for part in ("history", "prefixes"))
    if option in (None, "validate"):
        started = time.process_time()
        model = wf.DestinationModel().fit(history)
        peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(f"fit: {time.process_time() - started:.0f} CPU-seconds, peak memory {peak_gb:.2f} GB")
    else:
        logs = pl.read_parquet(SHARED / "data" / "cabs" / "cabs.parquet").filter(
            pl.col("time") <= history["time"].max()
        )
        model = wf.DestinationModel().fit(wf.build_diary(logs, trips_by="occupied"))
    report(model, folder, history, prefixes)
    print(f"best peers on the test: {BEST_PEERS[name]}")
    live(model, prefixes)


def report(model, folder, history, prefixes):
    top = model.predict(prefixes, k=1)
    point = PROTOCOL.score(folder, model.predict_point(prefixes))
    print(PROTOCOL.score(folder, top).select("share", "len", "hit_pct").hstack(point.select("mean_m", "median_m")))
    truth = pl.read_parquet(folder / "truth.parquet")
    error = PROTOCOL.metres(*(pl.col(name) for name in ("lat", "lon", "true_lat", "true_lon")))
    top = top.join(truth, on="trip_id").with_columns(hit=(error <= PROTOCOL.HIT_M).cast(pl.Float64)).sort("share")
    for label, rows in [("all", top), *top.group_by("share", maintain_order=True)]:
        stated, hits = rows["probability"].to_numpy(), rows["hit"].to_numpy()
        print(f"calibration error {label}: {calibration_error(stated, hits):.3f} (stated {stated.mean():.3f})")
    arrivals(model, folder, history, prefixes)


def arrivals(model, folder, history, prefixes):
    """Arrival at the true end, beside the median duration of past trips with that origin, destination and hour."""
    every = pl.read_parquet(TASKS / folder.relative_to(TASKS).parts[0] / "trips.parquet")
    asked = outlines(prefixes).rename({"end": "now"}).drop("true_lat", "true_lon")
    asked = asked.join(every.select("user_id", "start", "end", "true_lat", "true_lon"), on=["user_id", "start"])
    asked = asked.join(
        model.predict_arrival(prefixes, asked.select("trip_id", lat="true_lat", lon="true_lon")), on="trip_id"
    )
    cells = {name: (pl.col(name) / 0.005).floor() for name in ("lat", "lon", "true_lat", "true_lon")}
    cells["hour"] = pl.col("start").dt.hour()
    usual = outlines(history).group_by(**cells).agg(usual=(pl.col("end") - pl.col("start")).median())
    known = asked.with_columns(**cells).join(usual, on=list(cells))

    def minutes_off(rows, arrives):
        return rows.select((arrives - pl.col("end")).abs().dt.total_seconds().mean() / 60).item()

    ours, theirs = pl.col("arrives_at"), pl.max_horizontal(pl.col("start") + pl.col("usual"), "now")
    covered = asked.select(pl.col("end").is_between("arrives_earliest", "arrives_latest").mean()).item()
    print(
        f"arrival: mean error {minutes_off(asked, ours):.2f} min, intervals cover {covered:.1%}; on the {len(known):,} "
        f"prefixes with a historical median, {minutes_off(known, ours):.2f} min against its "
        f"{minutes_off(known, theirs):.2f}"
    )


def outlines(fixes):
    ends = {"start": pl.first("time"), "end": pl.last("time"), "true_lat": pl.last("lat"), "true_lon": pl.last("lon")}
    return fixes.group_by("trip_id").agg(pl.first("user_id", "lat", "lon"), **ends)


def live(model, prefixes):
    seconds = {"feed": [], "answer": [], "update": []}
    for (user_id, _), fixes in list(prefixes.group_by("user_id", "trip_id", maintain_order=True))[:150]:
        tracker, twin = model.track(user_id), model.track(user_id)
        for fix in fixes.select("time", "lat", "lon").rows()[:20]:
            for name, call, arguments in (
                ("feed", tracker.feed, fix),
                ("answer", tracker.answer, ()),
                ("update", twin.update, fix),
            ):
                started = time.thread_time()
                call(*arguments)
                seconds[name].append(time.thread_time() - started)
    for name, times in seconds.items():
        median, slow = 1000 * np.quantile(times, [0.5, 0.99])
        print(f"live {name}: median {median:.3f} ms, 99th percentile {slow:.3f} ms")


def speed():
    diary = wf.simulate.town().diary
    wf.DestinationModel().fit(diary.of_people(diary.people["user_id"][:1]))  # loads the kernels
    started = time.process_time()
    model = wf.DestinationModel().fit(diary)
    print(f"fit on the town's {diary.trips.height:,} trips: {time.process_time() - started:.1f} CPU-seconds")
    live(model, diary.fixes.drop_nulls("trip_id"))


if __name__ == "__main__":
    match sys.argv[1:]:
        case [] | ["speed"]:
            speed()
        case ["geolife" | "cabs"] | ["geolife" | "cabs", "validate"] | ["cabs", "logs"]:
            accuracy(*sys.argv[1:])
        case _:
            sys.exit(__doc__)
