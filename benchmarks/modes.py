"""Modes from raw fixes and default settings, by travel time, on MobilityNet, GeoLife and the simulated town.

python benchmarks/modes.py [mobilitynet] [geolife] [town] [sparse] [fleets]
"""

import sys
import tempfile
import warnings
from pathlib import Path

import polars as pl
from harness import SHARED, outside_data, protocol

import wayfare as wf

sys.path.insert(0, str(SHARED / "protocols"))  # its scorers import one another
MODES, DATA = protocol("modes"), SHARED / "data"


def report(name, truth, legs):
    """The protocol's scores, and how sure the named modes were said to be beside how often they were right."""
    named = legs.drop_nulls("mode_probability")
    said = MODES.cases(truth, named.with_columns(mode="mode_probability")).filter(pl.col("found") != "none")["found"]
    found = MODES.cases(truth, named).filter(pl.col("found") != "none")
    right = (found["true"] == found["found"]).mean()
    print(f"{name}: {MODES.score(truth, legs)}; said {said.cast(pl.Float64).mean():.0%}, right {right:.0%}", flush=True)


def mobilitynet():
    fixes, truth = wf.read_fixes(DATA / "mobilitynet/fixes.parquet"), MODES.read(DATA / "mobilitynet/legs.csv")
    trips = MODES.read(DATA / "mobilitynet/trips.csv")
    world = {"osm": DATA / "osm/bay_area.osm.pbf", "gtfs": sorted(DATA.glob("gtfs/*.zip"))}
    for given, options in ("logs alone", {}), ("map and feeds", world):
        diary = wf.build_diary(fixes, **options)
        ids = diary.people["user_id"].sort().to_list()
        for part, chosen in ("tuned on", ids[::2]), ("held out", ids[1::2]), ("all", ids):
            theirs = pl.col("user_id").is_in(chosen)
            report(f"MobilityNet, {given}, {part}", truth.filter(theirs), diary.legs.filter(theirs))
            print(f"  trips: {protocol('trips').score(trips.filter(theirs), diary.trips.filter(theirs))}")


def geolife():
    fixes, truth = MODES.geolife(outside_data("geolife"))
    is_odd = pl.col("user_id").cast(pl.Int64) % 2 == 1
    plain = wf.build_diary(fixes.filter(is_odd))
    report("GeoLife's odd people, logs alone", truth.filter(is_odd), plain.legs)
    mapped = wf.label_diary(plain, osm=DATA / "osm/beijing.osm.pbf")
    report("  with the map", truth.filter(is_odd), mapped.legs)

    spans = truth.filter(~is_odd).sort("user_id", "started_at")
    even = fixes.filter(~is_odd).sort("user_id", "time")
    even = even.join_asof(spans, left_on="time", right_on="started_at", by="user_id", check_sortedness=False)
    even = even.select(*fixes.columns, pl.when(pl.col("time") <= pl.col("finished_at")).then("mode"))
    model = wf.ModeModel().fit(wf.build_diary(even))
    for name, diary in ("  with the even people's labels", plain), ("  with both", mapped):
        report(name, truth.filter(is_odd), wf.label_diary(diary, models=model).legs)


def town():
    simulated = wf.simulate.town(seed=7)
    with tempfile.TemporaryDirectory() as folder:
        simulated.write_osm(osm := Path(folder, "town.osm.pbf"))
        simulated.write_gtfs(gtfs := Path(folder, "town.zip"))
        for given, options in ("logs alone", {}), ("map and feed", {"osm": osm, "gtfs": gtfs}):
            report(f"Town, {given}", simulated.diary.legs, wf.build_diary(simulated.fixes, **options).legs)


def sparse():
    """The held-out logs, with all but the first fix of every few minutes left out."""
    fixes, truth = MODES.geolife(outside_data("geolife"))
    is_odd = pl.col("user_id").cast(pl.Int64) % 2 == 1
    phones = wf.read_fixes(DATA / "mobilitynet/fixes.parquet")
    held_out = pl.col("user_id").is_in(phones["user_id"].unique().sort().to_list()[1::2])
    for name, logs, legs in (
        ("GeoLife", fixes.filter(is_odd), truth.filter(is_odd)),
        ("MobilityNet", phones.filter(held_out), MODES.read(DATA / "mobilitynet/legs.csv").filter(held_out)),
    ):
        for minutes in 1, 3, 5, 10:
            kept = logs.filter((pl.col("time").dt.epoch("s") // (60 * minutes)).diff().ne_missing(0))
            report(f"{name}, a fix in {minutes} min", legs, wf.build_diary(kept).legs)


def fleets():
    """Taxis with nothing to say that they are. The even ones of T-Drive were used for tuning."""
    odd = [file for file in outside_data("tdrive").iterdir() if int(file.stem) % 2]
    for name, logs in ("T-Drive's odd taxis", odd), ("San Francisco's", DATA / "cabs/cabs.parquet"):
        diary = wf.build_diary(wf.read_fixes(logs))
        by_car = diary.legs.filter(mode="car")["distance_m"].sum() / diary.legs["distance_m"].sum()
        print(f"{name}: {diary.people['is_vehicle'].mean():.0%} are vehicles, and {by_car:.0%} of the km by car")


if __name__ == "__main__":
    warnings.simplefilter("ignore", wf.WayfareWarning)
    parts = {part.__name__: part for part in (mobilitynet, geolife, town, sparse, fleets)}
    for part in sys.argv[1:] or parts:
        parts[part]()
