"""Class breaks and the self-organising map beside their peers, and the 2004 paper's table and maps remade.

python benchmarks/breaks.py speed
python benchmarks/breaks.py som
python benchmarks/breaks.py paper FOLDER      (outside the checkout)
"""

import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
from harness import SHARED, best_seconds, print_race

import wayfare as wf

PUBLISHED = {
    "equal_area": [12, 9, 9, 12, 10],
    "equal_interval": [50, 1, 0, 0, 1],
    "optimal": [22, 27, 1, 1, 1],
    "jenks": [4, 28, 17, 2, 1],
    "quantiles": [15, 1, 19, 7, 10],
    "som": [21, 16, 11, 2, 2],
}


def race_breaks(name, values, method, peer):
    ours, theirs = wf.class_breaks(values, 7, method=method), peer(values, 7)
    same = "the same classes" if np.array_equal(ours.counts, theirs.sizes) else "OTHER CLASSES"
    ours_s = best_seconds(lambda: wf.class_breaks(values, 7, method=method))
    peer_s = best_seconds(lambda: peer(values, 7), repeats=2)
    print_race(f"{method}, {len(values):,} {name} values, {same}", ours_s, f"ckwrap.{peer.__name__}", peer_s)


def race_som(name, data, shape, seeds=1):
    """MiniSom makes ten passes with its defaults. Its errors are those of its best seed."""
    from minisom import MiniSom

    ours = wf.learn.SelfOrganizingMap(*shape)
    ours_s = best_seconds(lambda: ours.fit(data))
    runs = []
    for seed in range(seeds):
        theirs, started = MiniSom(*shape, data.shape[1], random_seed=seed), time.perf_counter()
        theirs.random_weights_init(data)
        theirs.train(data, 10 * len(data), random_order=True)
        runs.append((time.perf_counter() - started, theirs.quantization_error(data), theirs.topographic_error(data)))
    _, quantization, topographic = min(runs, key=lambda run: run[1])
    print_race(f"SOM {shape[0]} × {shape[1]}, {name}", ours_s, "MiniSom", min(runs)[0])
    print(
        f"  quantisation error {ours.quantization_error_:.4f} against {quantization:.4f}; "
        f"topographic error {ours.topographic_error_:.2f} against {topographic:.2f}"
    )


def speed():
    import ckwrap

    random = np.random.default_rng(0)
    for name, values in (
        ("lognormal", random.lognormal(size=1_000_000)),
        ("uniform", random.random(1_000_000)),
        ("lognormal", random.lognormal(size=10_000)),
    ):
        race_breaks(name, values, "optimal", ckwrap.ckmedians)
        race_breaks(name, values, "jenks", ckwrap.ckmeans)
    race_som("10,000 lognormal values", random.lognormal(size=(10_000, 1)), (1, 7))
    race_som("10,000 normal rows of 4", random.normal(size=(10_000, 4)), (10, 10))


def som():
    from sklearn.datasets import load_digits

    random = np.random.default_rng(1)
    for name in ("lognormal", "normal", "uniform", "exponential"):
        race_som(f"10,000 {name} values", getattr(random, name)(size=(10_000, 1)), (1, 5), seeds=2)
    blobs = random.normal(size=(10_000, 3)) + 6 * random.normal(size=(8, 3))[random.integers(0, 8, 10_000)]
    race_som("10,000 rows of 3 in clusters", blobs, (6, 6), seeds=2)
    race_som("1,797 digits of 64", load_digits().data, (10, 10), seeds=2)


def paper(folder):
    from wayfare.maps import map_table
    from wayfare.report import draw_choropleth

    if Path(folder).resolve().is_relative_to(Path(__file__).resolve().parents[1]):
        sys.exit("The maps hold outside data. Choose a folder outside the checkout.")
    areas = SHARED / "data" / "areas"
    table = pl.read_csv(areas / "prefectures_1991.csv")
    print("| method | published sizes | Wayfare | GADF | GVF |\n| --- | --- | --- | --- | --- |")
    for method, published in PUBLISHED.items():
        breaks = wf.class_breaks(table["density_de_facto"], 5, method=method, weights=table["area_km2"])
        sizes = " | ".join(", ".join(map(str, sizes)) for sizes in (published, breaks.counts))
        print(f"| `{method}` | {sizes} | {breaks.gadf:.4f} | {breaks.gvf:.4f} |")
    density = map_table(table, value="density_de_facto", polygons=areas / "greece-prefectures.geojson")
    words = {
        "title": "Population density of the Greek prefectures, 1991",
        "unit": "People per km²",
        "credit": "Data: ELSTAT and geodata.gov.gr. After Papachristodoulou and Nakos (2004), whose class sizes, "
        "lowest first, are: "
        + "; ".join(f"{name.replace('_', ' ')} {sizes}" for name, sizes in PUBLISHED.items())
        + ".",
    }
    for ending in ("png", "pdf", "html"):
        draw_choropleth(density, Path(folder) / f"six-methods.{ending}", compare=True, **words)
    print(f"Maps: {Path(folder) / 'six-methods.*'}")


if __name__ == "__main__":
    match sys.argv[1:]:
        case [] | ["speed"]:
            speed()
        case ["som"]:
            som()
        case ["paper", folder]:
            paper(folder)
        case _:
            sys.exit(__doc__)
