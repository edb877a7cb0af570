"""Transport mode on GeoLife: five folds by person, over the labelled spans of 20 fixes or more.

python benchmarks/mode.py [METHOD ...]
"""

import sys
import time

import numpy as np
import polars as pl
from harness import outside_data
from sklearn.metrics import f1_score

import wayfare as wf

MODES = {name: name for name in ("walk", "bike", "bus", "car", "train")} | {"taxi": "car", "subway": "train"}
FEWEST_FIXES = 20


def labelled_spans():
    """A diary with one trip of one leg for each span. A span that is filed under several people is taken once."""
    spans, fixes = [], []
    for file in sorted(outside_data("geolife").glob("*/labels.txt")):
        theirs = wf.read_fixes(file.parent).select("user_id", "time", "lat", "lon").sort("time", maintain_order=True)
        labels = pl.read_csv(file, separator="\t", new_columns=["started_at", "finished_at", "mode"])
        labels = labels.with_columns(
            pl.col("started_at", "finished_at").str.to_datetime("%Y/%m/%d %H:%M:%S", time_zone="UTC"),
            pl.col("mode").replace_strict(MODES, default=None),
            user_id=pl.lit(file.parent.name),
        )
        first = theirs["time"].search_sorted(labels["started_at"], side="left").cast(pl.Int64)
        last = theirs["time"].search_sorted(labels["finished_at"], side="right").cast(pl.Int64)
        spans.append(labels.filter(last - first >= FEWEST_FIXES).drop_nulls())
        fixes.append(theirs)
    legs = pl.concat(spans).unique(["started_at", "finished_at"], keep="first", maintain_order=True)
    legs = legs.sort("user_id", "started_at").with_row_index("leg_id")
    legs = legs.with_columns(trip_id="leg_id", mode_source=pl.lit("given"))
    return wf.Diary(legs=legs, trips=legs.drop("leg_id"), fixes=pl.concat(fixes))


def five_folds(diary, method):
    """Accuracy and macro-F1 over all spans, each answered by a model that never saw its person."""
    people, answers = diary.people["user_id"], []
    for fold in range(5):
        tested = people.cast(pl.Int64) % 5 == fold
        model = wf.ModeModel(method).fit(diary.of_people(people.filter(~tested)))
        answers.append(model.predict(diary.of_people(people.filter(tested)), keep_given=False))
    both = diary.legs.join(pl.concat(answers), on="leg_id")
    actual, said = both["mode"].to_numpy(), both["mode_right"].to_numpy()
    return 100 * np.mean(actual == said), 100 * f1_score(actual, said, average="macro")


if __name__ == "__main__":
    spans = labelled_spans()
    print(f"{spans.legs.height:,} spans. LightGBM on percentiles of motion: accuracy 83.8, macro-F1 79.4")
    for name in sys.argv[1:] or wf.ModeModel.METHODS:
        started = time.process_time()
        accuracy, macro_f1 = five_folds(spans, name)
        seconds = time.process_time() - started
        print(f"{name}: accuracy {accuracy:.1f}, macro-F1 {macro_f1:.1f} ({seconds:.0f} CPU-s)", flush=True)
