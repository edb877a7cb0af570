"""Comparing groups: python benchmarks/compare.py [speed] [memory] [dice] [alarms] [designs] [noise] [people] [thesis]

With no argument it runs speed and memory. All but memory, noise and people need oasis/ under $WAYFARE_DATA.
"""

import resource
import subprocess
import sys
import tempfile
import time
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl
from harness import SHARED, best_seconds, outside_data, print_race
from scipy import io, ndimage, stats

import wayfare as wf
from wayfare.compare import compare_people, normality_map
from wayfare.compare.design import make_design
from wayfare.compare.group_table import groups_of_images
from wayfare.compare.people import compare_rasters, make_rasters
from wayfare.formats.images import read_images

RUNS = 400


@cache
def oasis():
    """The slices, their mask, and each subject's sex and age."""
    folder = outside_data("oasis")
    files = read_images(folder)
    members, sex = groups_of_images(folder / "oasis_cross-sectional.csv", files.files, columns={"group": "M/F"})
    images = np.stack(files.arrays).astype(np.float32)
    return images, images.mean(axis=0) > 20, sex.to_numpy(), members.covariates(["Age"])["Age"].to_numpy()


def planted(patch, seed, size=0.6):
    """The slices with a random half raised in `patch` by `size` of each pixel's standard deviation."""
    images = oasis()[0]
    groups = np.random.default_rng(seed).permutation(len(images)) % 2
    return images + (groups[:, None, None] * (size * patch * images.std(axis=0))).astype(np.float32), groups


def box(top, left, height, width):
    patch = np.zeros(oasis()[1].shape, bool)
    patch[top : top + height, left : left + width] = True
    return patch & oasis()[1]


def ring(row, column, outer, inner=-1):
    rows, columns = np.indices(oasis()[1].shape)
    away = np.hypot(rows - row, columns - column)
    return (away <= outer) & (away > inner) & oasis()[1]


def speed():
    from nilearn.mass_univariate import permuted_ols

    images, groups = planted(box(100, 50, 20, 25), 0)
    mask = oasis()[1]
    values, tested = images[:, mask], groups[:, None].astype(float)

    def peer():
        permuted_ols(tested, values, n_perm=1000, random_state=0, verbose=0)

    peer_s = best_seconds(peer)
    for method in ("auto", "pixelwise"):
        ours_s = best_seconds(lambda method=method: wf.compare_groups(images, groups, mask=mask, method=method))
        print_race(f"196 slices, 1,000 permutations, {method}", ours_s, "permuted_ols", peer_s)
    for name, call in (("auto", lambda: wf.compare_groups(images, groups, mask=mask)), ("permuted_ols", peer)):
        started = time.process_time()
        call()
        print(f"  {name}: {time.process_time() - started:.3g} CPU-s")
    folder = outside_data("oasis")
    table = ["--groups", folder / "oasis_cross-sectional.csv", "--columns", "group=M/F"]
    with tempfile.TemporaryDirectory() as scratch:
        command = [Path(sys.executable).with_name("wayfare"), "compare", folder, *table, "-o", scratch]
        seconds = best_seconds(lambda: subprocess.run(command, check=True, capture_output=True), 1)
    print(f"The command, from 196 JPEG files to the table, mask and figure: {seconds:.2g} s")


def memory():
    for dtype in ("float32", "float64"):
        subprocess.run([sys.executable, __file__, "--volumes", dtype], check=True)


def volumes(dtype):
    images = np.random.default_rng(0).standard_normal((100, 128, 128, 128), dtype=dtype)
    truth = np.zeros(images.shape[1:], bool)
    truth[41:60, 70:95, 33:50] = True
    images[50:, 41:60, 70:95, 33:50] += 0.3
    started = time.process_time()
    result = wf.compare_groups(images, np.arange(100) // 50)
    seconds, peak_gb = time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(
        f"100 volumes of 128³, {dtype} ({images.nbytes / 1e9:.2f} GB): {seconds:.1f} CPU-s, peak {peak_gb:.2f} GB, "
        f"{result.n_tests:,} tests, Dice {dice_of(result.significant, truth):.2f}"
    )


def dice_of(found, truth):
    return 2 * (found & truth).sum() / (found.sum() + truth.sum())


def cluster_mass(images, groups, mask, seed, thresholds=(0.001, 0.01), permutations=499):
    """The two-sided cluster-mass permutation test, at each cluster-forming p-value."""
    random = np.random.default_rng(seed)
    labels = np.array([groups, *(random.permutation(groups) for _ in range(permutations))], np.float32)
    r = stats.zscore(labels, axis=1) @ stats.zscore(images[:, mask]) / len(groups)
    t_values = r * np.sqrt((len(groups) - 2) / (1 - r**2))
    found = []
    for cut in stats.t.isf(np.divide(thresholds, 2), len(groups) - 2):
        t_map, masses = np.zeros(mask.shape, np.float32), []
        for t in t_values[::-1]:  # the true labels come last
            t_map[mask] = t
            above, count = ndimage.label(t_map > cut)
            below = ndimage.label(t_map < -cut)[0]
            clusters = above + np.where(below, below + count, 0)
            mass = np.bincount(clusters[clusters > 0], np.abs(t_map[clusters > 0]) - cut, minlength=1)
            masses.append(mass.max())
        found.append(((np.array(masses)[:, None] >= mass).mean(axis=0) <= 0.05)[clusters])
    return found


def dice():
    rows, columns = np.indices(oasis()[1].shape)
    patches = {
        "[70:95, 90:115]": box(70, 90, 25, 25),
        "6 × 6": box(57, 121, 6, 6),
        "10 × 10": box(99, 43, 10, 10),
        "15 × 15": box(93, 153, 15, 15),
        "8 × 45": box(47, 67, 8, 45),
        "40 × 40": box(101, 59, 40, 40),
        "disc, radius 8": ring(75, 55, 8),
        "disc, radius 18": ring(77, 147, 18),
        "ring, 14 to 22": ring(90, 75, 22, 14),
        "diagonal band": (abs(rows - columns + 15) < 7) & box(45, 55, 60, 70),
        "two 14 × 14": box(51, 75, 14, 14) | box(103, 141, 14, 14),
    }
    mask = oasis()[1]
    for size, seeds in ((0.6, range(10)), (0.45, range(10, 13))):
        print(f"Raised by {size} SD, {len(seeds)} draws. Dice: default, max-T, cluster mass at p < 0.001 and < 0.01")
        scores = []
        for number, (name, patch) in enumerate(patches.items(), 1):
            draws = []
            for seed in (
                10_000 * number + draw for draw in seeds
            ):  # halves of its own, or one odd half sways every row
                images, groups = planted(patch, seed, size)
                ours = [wf.compare_groups(images, groups, mask=mask, method=method) for method in ("auto", "pixelwise")]
                found = [result.significant for result in ours] + cluster_mass(images, groups, mask, seed + 1000)
                draws.append([dice_of(each, patch) for each in found])
            scores.append(np.mean(draws, axis=0))
            print(f"  {name}: {scores[-1].round(2)}", flush=True)
        print(f"  mean: {np.mean(scores, axis=0).round(3)}")


def print_alarms(name, is_alarm, runs=RUNS):
    alarms = sum(bool(is_alarm(np.random.default_rng(run), run)) for run in range(runs))
    low, high = stats.binomtest(alarms, runs).proportion_ci()
    print(f"{name}: a false region in {alarms / runs:.1%} of {runs:,} runs ({low:.1%} to {high:.1%})", flush=True)


def alarms():
    images, mask, sex, _ = oasis()

    def shuffled(random, seed):
        return wf.compare_groups(images, random.permutation(sex), mask=mask, seed=seed).regions.height

    print_alarms("OASIS, sexes shuffled", shuffled)


def designs():
    """Harder nulls, on every fourth row and column of the slices, with 199 permutations."""
    images, mask, _, age = oasis()
    images, mask, count = np.ascontiguousarray(images[:, ::4, ::4]), mask[::4, ::4], len(images)
    years, spread = stats.zscore(age)[:, None, None].astype(np.float32), images.std(axis=0)
    patch = box(100, 48, 32, 32)[::4, ::4]

    def found(values, groups, seed, **options):
        return wf.compare_groups(values, groups, mask=mask, permutations=199, seed=seed, **options)

    def by_age(random, seed, values=images):
        groups = random.random(count) < 1 / (1 + np.exp(1 - 2 * years.ravel()))
        return found(values, groups, seed, covariates={"age": age}).regions.height

    def paired(random, seed):
        groups = np.argsort(random.random((count // 2, 2))).ravel()
        subjects = np.arange(count) // 2
        return found(images + 2 * images[2 * subjects], groups, seed, pairs=subjects).regions.height

    def level(random, seed, removal):
        groups = random.permutation(count) < 40
        shift = groups[:, None, None].astype(np.float32)
        values = images + 30 * shift if removal == "subtract" else images * (1 + shift / 2)
        return found(values, groups, seed, remove_level=removal).regions.height

    def gaps(random, seed):
        groups, values = random.permutation(count) < 20, images.copy()
        values[~groups & (random.random(count) < 0.7), :, :26] = np.nan
        return found(values, groups, seed).regions.height

    def beside_a_patch(random, seed):
        groups = random.permutation(count) % 2
        result = found(images + groups[:, None, None] * patch * spread, groups, seed)
        return result.regions.height > len(set(result.labels[patch]) - {0})

    print_alarms("Groups that follow age, with age as a covariate", by_age)
    curved = images * np.exp(years / 2) + years**2 * spread
    print_alarms("The same, with mean and spread curved in age", lambda random, seed: by_age(random, seed, curved))
    print_alarms("Pairs", paired)
    for removal in ("subtract", "divide"):
        print_alarms(f"40 brighter images, level removed ({removal})", lambda r, s, how=removal: level(r, s, how))
    print_alarms("20 whole images, against 176 of which 70% lack a half", gaps)
    print_alarms("Regions wholly outside a real patch", beside_a_patch)


def noise():
    """Normal noise on 16 × 16 pixels, with 199 permutations: false alarms, then the chance of finding a patch."""
    patch = np.zeros((16, 16))
    patch[4:10, 4:10] = 1

    def found(random, seed, sizes, spread, where=1, rise=0, years=None):
        second = np.repeat([0, 1], sizes)
        marks = second[:, None, None]
        images = random.normal(size=(len(second), 16, 16)) * (1 + (spread - 1) * marks * where) + rise * patch * marks
        age = None if years is None else {"age": random.normal(45, 5, len(second)) + years * second}
        return wf.compare_groups(images, second, covariates=age, permutations=199, seed=seed).regions.height

    def score(random, seed):
        values = random.exponential(size=48)
        images = random.normal(size=(48, 16, 16)) * (0.5 + values[:, None, None])
        return wf.compare_groups(images, predictor=values, permutations=199, seed=seed).regions.height

    for name, options in {
        "48 against 12, equally noisy": {"sizes": (48, 12), "spread": 1},
        "48 against 12 twice as noisy": {"sizes": (48, 12), "spread": 2},
        "48 against 12, 1.3 times as noisy": {"sizes": (48, 12), "spread": 1.3},
        "48 against 6 three times as noisy": {"sizes": (48, 6), "spread": 3},
        "48 against 12 twice as noisy in a patch": {"sizes": (48, 12), "spread": 2, "where": patch},
        "12 against 12 three times as noisy": {"sizes": (12, 12), "spread": 3},
        "130 against 66 twice as noisy": {"sizes": (130, 66), "spread": 2},
        "24 against 24 older by five deviations": {"sizes": (24, 24), "spread": 1, "years": 25},
    }.items():
        print_alarms(name, partial(found, **options))
    print_alarms("A predictor, with noise that grows with it", score)
    for sizes, spread, rise in (((48, 12), 1, 0.35), ((48, 6), 1, 0.5), ((48, 12), 2, 0.8)):
        hits = np.mean([bool(found(np.random.default_rng(run), run, sizes, spread, rise=rise)) for run in range(100)])
        print(f"{sizes}, noise × {spread}, a patch raised by {rise}: found in {hits:.0%} of 100 runs")


def people():
    diary = wf.simulate.town(people=60, days=14, seed=1, phones=["motion"]).diary
    started = time.process_time()
    result = compare_people(diary, split="weekend")
    print(f"Weekday against weekend: {result.regions.height} regions, {time.process_time() - started:.2g} CPU-s")
    everyone = diary.people.select("user_id", group=(pl.int_range(pl.len()) % 2).cast(pl.String))
    for by_hour, fewer, permutations in ((False, 30, 1000), (False, 6, 1000), (True, 6, 99)):
        rasters = make_rasters(diary, everyone, by_hour=by_hour, cell_m=800 if by_hour else None)

        def shuffled(random, seed, rasters=rasters, fewer=fewer, permutations=permutations):
            design = make_design(random.permutation(60) < fewer, count=60)
            return compare_rasters(rasters, design, alpha=0.05, permutations=permutations, seed=seed).regions.height

        print_alarms(f"Simulated people, {fewer} against {60 - fewer}{', by hour' * by_hour}", shuffled)

    days, quick = diary.days.select("user_id", "date"), {"cell_m": 500, "permutations": 199}
    diary = diary.replace(fixes=diary.fixes.clear())  # straight trips are quicker to count, and as good a null

    def odd_days(random, seed):
        split = days.with_columns(group=np.where(random.random(days.height) < 2 / 7, "few", "many"))
        return compare_people(diary, split=split, seed=seed, **quick).regions.height

    def brief_group(random, seed):
        groups = everyone.with_columns(group=np.where(random.permutation(60) < 10, "brief", "long"))
        kept = days.join(groups, on="user_id").sort("user_id", "date").sample(fraction=1, shuffle=True, seed=seed)
        kept = kept.filter((pl.col("group") == "long") | (pl.int_range(pl.len()).over("user_id") < 2))
        tables = {name: _on_days(getattr(diary, name), kept) for name in ("stops", "trips")}
        return compare_people(diary.replace(**tables), groups, seed=seed, **quick).regions.height

    print_alarms("Two days in seven against the rest, within people", odd_days, 200)
    print_alarms("10 people tracked for 2 days, against 50 for 14", brief_group, 200)


def _on_days(episodes, days):
    """The parts of these stops or trips that fall on these local days."""
    midnight = pl.col("date").cast(pl.Datetime("us")).dt.replace_time_zone(episodes["timezone"][0])
    days = days.select("user_id", opens=midnight.dt.convert_time_zone("UTC"))
    parts = episodes.join(days, on="user_id").with_columns(
        started_at=pl.max_horizontal("started_at", "opens"),
        finished_at=pl.min_horizontal("finished_at", pl.col("opens") + pl.duration(days=1)),
    )
    parts = parts.filter(pl.col("finished_at") > pl.col("started_at")).drop("opens")
    return parts.unique("trip_id", maintain_order=True) if "trip_id" in parts.columns else parts


def thesis():
    images, mask, sex, age = oasis()
    level = {"remove_level": "divide"}
    settings = [
        {"method": "drp", "correction": "none"},
        {"method": "drp"},
        {"method": "drp", "correction": "none", **level},
        {"method": "drp", "correction": "none", "test": "ranksum", **level},
        {"method": "drp", **level},
        *({"method": "pixelwise", "correction": name, **level} for name in ("none", "fdr", "max-t")),
        {},
        level,
        {"covariates": {"age": age}, **level},
    ]
    print("Women against men: regions, pixels, tests, and the share of the pixels that uncorrected pixel tests flag")
    flagged = wf.compare_groups(images, sex, mask=mask, method="pixelwise", correction="none", **level).significant
    for options in settings:
        result = wf.compare_groups(images, sex, mask=mask, **options)
        name = ", ".join(value if isinstance(value, str) else key for key, value in options.items()) or "default"
        covered = (result.significant & flagged).sum() / flagged.sum()
        print(f"  {name}: {result.regions.height}, {result.significant.sum():,}, {result.n_tests:,}, {covered:.0%}")
    print(f"Not normal: {np.mean(normality_map(images, sex, mask=mask).p_values[mask] <= 0.05):.0%} of pixels")

    data = io.loadmat(SHARED / "data" / "images" / "corpuscallosum.mat")
    maps = np.moveaxis(np.concatenate([data["autism"], data["control"]], axis=2), 2, 0)
    groups, age = ["autism"] * 16 + ["control"] * 12, np.concatenate([data["age_autism"], data["age_control"]])
    print("Corpus callosum: regions and tests")
    for name, options in {
        "default": {},
        "default, age": {"covariates": age},
        "pixelwise, max-t": {"method": "pixelwise"},
        "pixelwise, fdr": {"method": "pixelwise", "correction": "fdr"},
        "drp, by-level": {"method": "drp"},
        "drp, none": {"method": "drp", "correction": "none"},
    }.items():
        result = wf.compare_groups(maps, groups, **options)
        print(f"  {name}: {result.regions.height}, {result.n_tests:,}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", wf.WayfareWarning)
    if sys.argv[1:2] == ["--volumes"]:
        volumes(sys.argv[2])
    else:
        parts = {part.__name__: part for part in (speed, memory, dice, alarms, designs, noise, people, thesis)}
        for name in sys.argv[1:] or ("speed", "memory"):
            parts[name]()
