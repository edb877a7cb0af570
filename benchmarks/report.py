"""The report's size, and the time that it takes to write: python benchmarks/report.py [real] [SAVED_DIARY ...]"""

import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path

import polars as pl
from harness import SHARED, best_seconds, outside_data

import wayfare as wf
from wayfare.report import write_report


def measure(name, diary, path):
    began = time.process_time()
    wall = best_seconds(lambda: write_report(diary, path), repeats=2)
    processor = (time.process_time() - began) / 2
    print(f"{name}: {path.stat().st_size / 1e6:.1f} MB, {wall:.2f} s, {processor:.2f} s of processor time", flush=True)


def real_diaries():
    data, maps = SHARED / "data", SHARED / "data/osm"
    cabs = wf.read_fixes(data / "cabs/cabs.parquet")
    cabs = cabs.filter(pl.col("user_id").rank("dense") <= 24, pl.col("time") < pl.col("time").min() + timedelta(days=5))
    return {
        "StudentLife": wf.build_diary(wf.read_fixes(data / "studentlife")),
        "24 taxis": wf.build_diary(cabs, trips_by="occupied", osm=maps / "san_francisco_roads.osm.pbf"),
        "GeoLife's 010": wf.build_diary(wf.read_fixes(outside_data("geolife") / "010"), osm=maps / "beijing.osm.pbf"),
    }


def main():
    decade = wf.simulate.town(people=1, days=3653, phones=["motion"], seed=2)
    diaries = {"the town": wf.simulate.town().diary, "one person, ten years": decade.diary}
    for given in sys.argv[1:]:
        diaries |= real_diaries() if given == "real" else {} if given == "speed" else {given: wf.Diary.load(given)}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report.html")
        write_report(diaries["the town"], path)  # loads the libraries
        for name, diary in diaries.items():
            measure(name, diary, path)


if __name__ == "__main__":
    main()
