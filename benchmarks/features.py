"""Every feature, through the library and the command, on a tiny, a usual and a ten-times input.

python benchmarks/features.py [FEATURE...] [--peers]

Library times leave out loading and compiling. Command times are of a whole process: with a warm kernel cache at
each size, and with an empty one on the tiny input. --peers then runs each topic's race against its peers.
"""

import compileall
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from harness import best_seconds, run_command

import wayfare as wf
from wayfare.fuzzy import read_fis
from wayfare.workflow.reports import report_diary

SIZES = {"tiny": (3, 8, 200), "usual": (30, 14, 10_000), "ten times": (300, 14, 100_000)}  # people, days, rows
RACES = ("diary", "reading", "breaks", "fuzzy", "anfis", "networks", "compare")
RULES = """[System]
Name='comfort'
Type='mamdani'
NumInputs=1
NumOutputs=1
NumRules=2
AndMethod='min'
OrMethod='max'
ImpMethod='min'
AggMethod='max'
DefuzzMethod='centroid'

[Input1]
Name='value'
Range=[0 40]
NumMFs=2
MF1='cold':'gaussmf',[10 0]
MF2='hot':'gaussmf',[10 40]

[Output1]
Name='fan'
Range=[0 1]
NumMFs=2
MF1='slow':'trimf',[0 0 1]
MF2='fast':'trimf',[0 1 1]

[Rules]
1, 1 (1) : 1
2, 2 (1) : 1
"""


def features(at, people, days, rows):
    """Make one size's inputs in the folder `at`, and give each feature as (library call, command)."""
    town, rng = wf.simulate.town(people=people, days=days, seed=11), np.random.default_rng(11)
    town.fixes.write_csv(at / "logs.csv")
    town.reported().trips.write_csv(at / "told.csv")
    logged, told = wf.build_diary(town.fixes), wf.read_trips(at / "told.csv")
    diary = wf.match_diaries(told, logged).diary
    diary.save(at / "diary")
    prefixes = diary.fixes.drop_nulls("trip_id").filter(pl.int_range(pl.len()).over("trip_id") < 10)
    prefixes.write_parquet(at / "prefixes.parquet")
    model = wf.DestinationModel().fit(diary)
    model.save(at / "model")
    hours = np.arange(rows)
    value = 20 + 6 * np.sin(hours * np.pi / 12) + np.convolve(rng.normal(size=rows), np.ones(9) / 3, "same")
    series = pl.DataFrame({"time": np.datetime64("2010-01-01", "ms") + hours.astype("m8[h]"), "value": value})
    series.write_csv(at / "series.csv")
    (at / "rules.fis").write_text(RULES)
    images = rng.normal(size=(40, *[int(rows**0.5)] * 2)).astype(np.float32)
    np.save(at / "images.npy", images)
    pl.DataFrame({"group": ["a", "b"] * 20}).write_csv(at / "groups.csv")

    def train(task, model):
        return lambda: model().fit(diary), f"train {task} diary -o {task}"

    return {
        "diary": (lambda: wf.build_diary(wf.read_fixes(at / "logs.csv")), "diary logs.csv -o built"),
        "reported": (lambda: wf.read_trips(at / "told.csv"), "diary --reported told.csv -o survey"),
        "match": (lambda: wf.match_diaries(told, logged), "match told.csv diary -o matched"),
        "export": (lambda: diary.export(at / "a.gpkg"), "export diary -o b.gpkg"),
        "destination": train("destination", wf.DestinationModel),
        "predict": (lambda: model.predict(prefixes), "predict model prefixes.parquet -o answers.csv"),
        "next-place": train("next-place", wf.NextPlaceModel),
        "activity": train("activity", wf.ActivityModel),
        "mode": train("mode", wf.ModeModel),
        "report": (lambda: report_diary(diary, at / "a.html", evaluations=()), "report diary --no-scores -o b.html"),
        "map": (lambda: wf.report.draw_choropleth(wf.maps.map_diary(diary), at / "a.png"), "map diary -o b.png"),
        "breaks": (lambda: wf.class_breaks(value), "breaks series.csv --value value -k 5"),
        "forecast": (lambda: wf.Forecaster().fit(series).predict(24), "forecast series.csv --horizon 24 --no-backtest"),
        "fuzzy": (lambda: read_fis(at / "rules.fis").evaluate(value[:, None]), "fuzzy rules.fis series.csv -o fan.csv"),
        "compare": (
            lambda: wf.compare_groups(images, ["a", "b"] * 20),
            "compare images.npy --groups groups.csv -o found",
        ),
    }


def main(chosen):
    lines = {}
    for size, shape in SIZES.items():
        with tempfile.TemporaryDirectory() as folder:
            for name, (call, command) in features(Path(folder), *shape).items():
                if chosen and name not in chosen:
                    continue
                line = lines.setdefault(name, {"feature": name})
                try:
                    line[f"library, {size}"] = best_seconds(call, 1 if size == "ten times" else 2)
                except wf.WayfareError:  # three people are too few for a shared map
                    continue
                if "cold" not in line:
                    line["cold"] = run_command(
                        *command.split(), cwd=folder, env={"NUMBA_CACHE_DIR": f"{folder}/{name}.nb"}
                    )[0]
                line[f"command, {size}"], line["MB"] = run_command(*command.split(), cwd=folder)
    columns = [f"{door}, {size}" for door in ("library", "command") for size in SIZES] + ["cold"]
    print("| feature |", " | ".join(columns), "| MB, ten times |\n|" + " --- |" * (len(columns) + 2))
    for name, line in lines.items():
        cells = " | ".join(f"{line[column]:.2f}" if column in line else "" for column in columns)
        print(f"| {name} | {cells} | {line['MB']:.0f} |")


def start_up():
    def python(code):
        return best_seconds(lambda: subprocess.run([sys.executable, "-c", code], check=True), 5)

    print(f"import wayfare: {python('import wayfare'):.3f} s, of which Python itself {python('pass'):.3f} s")
    print(f"wayfare --help: {min(run_command('--help')[0] for _ in range(5)):.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        for cache in ("cold", "warm"):
            seconds, megabytes = run_command("demo", cwd=folder, env={"NUMBA_CACHE_DIR": f"{folder}/kernels"})
            print(f"wayfare demo, {cache}: {seconds:.1f} s, {megabytes:.0f} MB")


if __name__ == "__main__":
    warnings.simplefilter("ignore", wf.WayfareWarning)
    compileall.compile_dir(Path(wf.__file__).parent, quiet=1)  # as pip does; PYTHONDONTWRITEBYTECODE would prevent it
    wanted = [word for word in sys.argv[1:] if word != "--peers"]
    if not wanted or "start-up" in wanted:
        start_up()
    if wanted != ["start-up"]:
        main(wanted)
    for race in RACES if "--peers" in sys.argv else ():
        subprocess.run([sys.executable, Path(__file__).with_name(f"{race}.py"), "speed"], check=True)
