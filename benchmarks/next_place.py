"""The next place on the published splits of Hong et al., and the thesis's next-position task.

python benchmarks/next_place.py geolife|foursquare [METHOD ...]
python benchmarks/next_place.py thesis DIARY
python benchmarks/next_place.py speed
"""

import sys
import tempfile
import time
from pathlib import Path

import polars as pl
from harness import SHARED, best_seconds, outside_data, protocol

import wayfare as wf
from wayfare.predict.next_place import evaluate

THESIS_PEOPLE = 20
BEST_SO_FAR = {"geolife": "57.6 published, 49.5 strict", "foursquare": "32.4 published, 30.0 strict"}


def published_split(name, methods):
    scorer = protocol("next_place")
    source = outside_data("geolife_hong") if name == "geolife" else SHARED / "data" / "foursquare_nyc"
    with tempfile.TemporaryDirectory() as task:
        scorer.write_task(scorer.hong_stops(source), task)
        train, everything = (pl.read_parquet(Path(task, f"{part}.parquet")) for part in ("train", "all"))
        print(f"A ranker over counts: acc@1 {BEST_SO_FAR[name]}")
        for method in methods or ("auto", "markov", "commonest"):
            started = time.process_time()
            model = wf.NextPlaceModel(method).fit(train)
            fit_s = time.process_time() - started
            # Twelve, because the scorer passes over "somewhere new" and, when strict, place 1.
            print(f"{method} (fitted in {fit_s:.1f} CPU-s): {scorer.score(task, model.predict(everything, k=12))}")


def thesis(path):
    stops = wf.Diary.load(path).stops
    stops = stops.filter(pl.col("user_id").rle_id() < THESIS_PEOPLE)
    for zones in (50, 100):
        scores = evaluate(stops, zones=zones, split="thesis").scores
        print(f"{zones} zones, {scores['cases'][0]:,} test stops")
        for row in scores.iter_rows(named=True):
            print(
                f"  {row['method']}: accuracy {row['accuracy_pct']:.1f}, first five {row['top5_pct']:.1f}", flush=True
            )


def speed():
    diary, model = wf.simulate.town(phones=["motion"]).diary, wf.NextPlaceModel()
    recent = diary.stops.filter(user_id="person-02").tail(3)
    print(f"Fit, {diary.stops.height:,} stops: {best_seconds(lambda: model.fit(diary)):.2f} s")
    print(f"Predict them all: {best_seconds(lambda: model.predict(diary)):.2f} s")
    print(f"One live answer: {1000 * best_seconds(lambda: model.predict_next('person-02', recent), 20):.1f} ms")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["geolife" | "foursquare" as name, *methods]:
            published_split(name, methods)
        case ["thesis", path]:
            thesis(path)
        case ["speed"]:
            speed()
        case _:
            sys.exit(__doc__)
