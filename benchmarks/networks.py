"""The RBF search beside k-means with ridge regression, and Levenberg-Marquardt beside SciPy's.

python benchmarks/networks.py [speed]
"""

import numpy as np
import polars as pl
from harness import SHARED, best_seconds, print_race
from scipy.optimize import least_squares
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.linear_model import Ridge

from wayfare.learn import LMRegressor, RBFClassifier
from wayfare.learn.layers import Layers

HIDDEN, STEPS, SEEDS = 10, 100, range(5)


def survey_stops():
    """The thesis's activity task: start time and duration of each stop between two reported trips, and its purpose."""
    trips = pl.read_csv(next((SHARED / "data" / "nhts2022").glob("trip*")), infer_schema_length=None)
    stops = trips.filter(pl.col("DWELTIME") >= 0, pl.col("WHYTRP1S") > 0).sample(fraction=1, shuffle=True, seed=0)
    inputs = stops.select(pl.col("ENDTIME") // 100 * 60 + pl.col("ENDTIME") % 100, "DWELTIME").to_numpy()
    return (inputs - inputs.min(axis=0)) / np.ptp(inputs, axis=0), stops["WHYTRP1S"].to_numpy()


def race_rbf(rows):
    inputs, labels = (part[:rows] for part in survey_stops())
    train, validation, test = np.split(np.arange(len(labels)), [len(labels) // 2, 3 * len(labels) // 4])
    classes, ours, found = np.unique(labels), RBFClassifier(), {}
    targets = (labels[:, None] == classes).astype(float)

    def search():
        ours.fit(inputs[train], labels[train], validation=(inputs[validation], labels[validation]))

    def peer():
        for count in (trial["centres"] for trial in ours.search_):
            centres = KMeans(count, n_init=1, random_state=0).fit(inputs[train]).cluster_centers_
            ridge = Ridge(alpha=1e-6).fit(units(inputs[train], centres), targets[train])
            misses = ridge.predict(units(inputs[validation], centres)) - targets[validation]
            found[np.mean(misses**2)] = centres, ridge

    def units(points, centres):
        apart = cdist(points, centres)
        return apart**2 * np.log1p(apart)

    job = f"RBF, partitions 5 to 50, {len(train):,} rows"
    print_race(job, best_seconds(search, 2), "KMeans and Ridge", best_seconds(peer, 1))
    centres, ridge = found[min(found)]
    theirs = np.mean(classes[ridge.predict(units(inputs[test], centres)).argmax(axis=1)] == labels[test])
    print(f"  test accuracy: Wayfare {100 * ours.score(inputs[test], labels[test]):.1f}, peer {100 * theirs:.1f}")


def scipy_descent(inputs, targets, start, method):
    """The same network from the same weights, with a written Jacobian. Gives the mean squared error reached."""
    signals = np.column_stack([2 * (inputs - inputs.min(axis=0)) / np.ptp(inputs, axis=0) - 1, np.ones(len(inputs))])
    wanted, cut = (targets - targets.mean()) / targets.std(), HIDDEN * signals.shape[1]

    def hidden(weights):
        return np.tanh(signals @ weights[:cut].reshape(HIDDEN, -1).T)

    def residuals(weights):
        return hidden(weights) @ weights[cut:-1] + weights[-1] - wanted

    def jacobian(weights):
        units = hidden(weights)
        lower = ((1 - units**2) * weights[cut:-1])[:, :, None] * signals[:, None]
        return np.column_stack([lower.reshape(len(units), -1), units, signals[:, -1]])

    return np.mean(least_squares(residuals, start, jacobian, method=method, max_nfev=STEPS).fun ** 2)


def race_marquardt(method):
    """Summed over five starts: SciPy's time for its 100 evaluations, and ours to get as low."""
    table = np.loadtxt(SHARED / "data" / "series" / "mackey_glass.trn")
    inputs, targets, ours_s, peer_s, reached = table[:, :-1], table[:, -1], 0.0, 0.0, 0
    for seed in SEEDS:
        start = Layers([inputs.shape[1], HIDDEN, 1]).start(np.random.RandomState(seed))
        goal = scipy_descent(inputs, targets, start, method)
        ours = LMRegressor(hidden_layers=(HIDDEN,), max_steps=1000, goal=goal, validation_fraction=0, random_state=seed)
        peer_s += best_seconds(lambda start=start: scipy_descent(inputs, targets, start, method))
        ours_s += best_seconds(lambda ours=ours: ours.fit(inputs, targets))
        reached += ours.loss_curve_[-1] <= goal
    print_race("Levenberg-Marquardt, 4-10-1, to the same error", ours_s, f"least_squares({method})", peer_s)
    print(f"  that error was reached from {reached} of {len(SEEDS)} starts")


if __name__ == "__main__":
    race_marquardt("lm")
    race_marquardt("trf")
    race_rbf(4_000)
    race_rbf(None)
