"""Fit the networks behind the default answers, on simulated journeys alone, and save them into the package.

python tools/fit_defaults.py [PEOPLE]

Each network is fitted on what the ones before it make of the logs, so that it learns from their mistakes too.
"""

import sys

import numpy as np

from wayfare.core.schemas import MODES
from wayfare.diary.batches import group_people, plan_batches, take_batch
from wayfare.diary.defaults import default_network, path_of
from wayfare.diary.segment.clean import clean
from wayfare.diary.segment.legs import find_legs, find_stretches, stretch_features
from wayfare.diary.segment.mode_evidence import leg_features
from wayfare.diary.segment.motion import describe
from wayfare.diary.segment.staypoints import find_staypoints
from wayfare.diary.segment.steps import Steps
from wayfare.diary.segment.timeline import ends_seen, is_stop, is_trip, tile, with_ends
from wayfare.diary.segment.track import Track
from wayfare.diary.segment.waits import wait_features, with_journeys
from wayfare.diary.settings import Settings
from wayfare.learn.committee import Committee
from wayfare.simulate.motion import journeys

SETTINGS = Settings()


def seconds_of(truth, track, batch, start, end):
    """How long each span, on the track's clock, was truly in each mode, and last in an activity."""
    truth = track.timed(truth, batch.people["user_id"]).sort("start")
    edges, lasted = truth.select("start", "end").to_numpy().ravel(), (truth["end"] - truth["start"]).to_numpy() / 1e6
    columns = []
    for mode in (*MODES, None):
        own = lasted * truth["mode"].eq_missing(mode).to_numpy()
        so_far = np.column_stack([np.cumsum(own) - own, np.cumsum(own)]).ravel()
        columns.append(np.interp(end, edges, so_far) - np.interp(start, edges, so_far))
    return np.column_stack(columns)


def staypoints_and_moves(batch):
    kept = clean(batch, SETTINGS.max_accuracy_m)
    track = Track.of(*kept.points, kept.offsets)
    return track, with_journeys(track, tile(track, *find_staypoints(track, None, SETTINGS), SETTINGS.radius_m))


def true_trips(batch, truth):
    """Legs are cut in moves, to judge the waits between them, and in trips, which hold them: here, some of each."""
    track, episodes = staypoints_and_moves(batch)
    stays = episodes.filter(is_stop)
    doing = seconds_of(truth, track, batch, stays["start"], stays["end"])
    is_wait = stays["doubtful"].to_numpy() & (doing[:, -1] < doing.sum(axis=1) / 2)
    stops = stays.filter(~is_wait | (np.arange(stays.height) % 3 == 0)).select("start", "end", "lat", "lon")
    trips = tile(track, stops, find_staypoints(track, None, SETTINGS)[1], SETTINGS.radius_m)
    trips = with_ends(track, trips).with_columns(*ends_seen).filter(is_trip)
    return track, Steps.of(track, trips), trips.select("origin_seen", "destination_seen").to_numpy()


def on_foot_examples(batch, truth):
    track, steps, _ = true_trips(batch, truth)
    spans = find_stretches(steps)
    seconds = seconds_of(truth, track, batch, steps.clock[spans.first], steps.clock[spans.last])
    features = stretch_features(steps, spans, describe(steps, spans.first, spans.last))
    return features, np.column_stack([seconds[:, 1:-1].sum(axis=1), seconds[:, 0]])


def mode_examples(batch, truth):
    track, steps, seen = true_trips(batch, truth)
    legs = find_legs(steps)
    features = leg_features(steps, legs, describe(steps, legs.first, legs.last), seen)
    return features, seconds_of(truth, track, batch, steps.clock[legs.first], steps.clock[legs.last])[:, :-1]


def wait_examples(batch, truth):
    track, episodes = staypoints_and_moves(batch)
    doubtful = episodes.filter("doubtful")
    seconds = seconds_of(truth, track, batch, doubtful["start"], doubtful["end"])
    is_activity = seconds[:, -1] >= np.minimum(200, seconds.sum(axis=1) / 2)
    return wait_features(track, episodes, None), np.column_stack([is_activity, ~is_activity]).astype(float)


# What each learns from, the longest example that weighs more than a shorter one, and its shape.
NETWORKS = {
    "on_foot": (on_foot_examples, 1200, {"members": 1, "hidden": (32, 16), "epochs": 12}),
    "mode": (mode_examples, 7200, {"members": 4, "hidden": (64, 32), "epochs": 20, "dropout": (0.1, 0.1, 0)}),
    "wait": (wait_examples, 1, {"members": 3, "hidden": (48, 16), "epochs": 25, "dropout": (0.1, 0.1, 0)}),
}


def fit(name, batches, truth):
    examples, longest, options = NETWORKS[name]
    parts = [examples(batch, truth) for batch in batches]
    seconds = np.vstack([part[1] for part in parts])
    total = seconds.sum(axis=1)
    known = total >= 1
    features = {key: np.concatenate([part[0][key] for part in parts])[known] for key in parts[0][0]}
    seconds, total = seconds[known], total[known]
    network = Committee.fit(features, seconds / total[:, None], weights=np.minimum(total, longest) ** 0.75, **options)
    network.save(path_of(name))
    default_network.cache_clear()
    right = np.take_along_axis(seconds, network.probabilities(features).argmax(axis=1)[:, None], axis=1).sum()
    print(f"{name}: {len(total):,} examples, {len(features)} features, {right / total.sum():.1%} right on them")


def main(people=12_000):
    simulated = journeys(people=int(people))
    fixes, where = group_people(simulated.fixes)
    batches = [take_batch(fixes, some) for some in plan_batches(where.with_row_index("number"), 4_000_000)]
    for name in NETWORKS:
        fit(name, batches, simulated.truth)


if __name__ == "__main__":
    main(*sys.argv[1:])
