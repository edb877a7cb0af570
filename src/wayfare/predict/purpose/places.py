"""What one visit to a place says about the others."""

import numpy as np
import polars as pl

from wayfare.core.geodesy import distance_expr
from wayfare.core.types import Array, Bools, Floats, Ints
from wayfare.predict.classification import codes_of

_MODEL_VOTE = 0.6  # beside one label at the place: one carries to visits like its own, and three carry to all
_SAME_PLACE_M = 100.0
_ANCHOR_ODDS = {"home": 30.0, "work": 5.0}
_POOLED = 0.6


def site_means(values: Array, sites: Ints) -> Floats:
    """Each row replaced by the mean of its site's rows."""
    return np.asarray(_site_sums(values, sites) / np.bincount(sites)[sites, None])


def with_place_sense(shares: Floats, visits: pl.DataFrame, classes: pl.Series) -> Floats:
    """For a model that learned without places: visits to one place mostly share a purpose, and home is home."""
    logs = np.log(shares + 1e-4)
    logs += _POOLED * (site_means(logs, visits["site"].to_numpy()) - logs)
    for code, name in enumerate(classes.str.to_lowercase()):
        if name in _ANCHOR_ODDS:
            there = (pl.col("anchor") == name).fill_null(False) & pl.col("placed")
            elsewhere = there.any().over("user_id") & pl.col("placed") & ~there
            sign = visits.select(there.cast(pl.Int8) - elsewhere.cast(pl.Int8)).to_series().to_numpy()
            logs[:, code] += sign * np.log(_ANCHOR_ODDS[name])
    return _normalised(np.exp(logs))


def carried(shares: Floats, visits: pl.DataFrame, codes: Ints, remembered: Floats) -> tuple[Floats, Bools]:
    """The labels given at each site join the model's vote there, most for visits that it finds alike.

    `codes` are past the last class where there is no label. `remembered` counts for sites that have none.
    Also gives which visits had any labels to go by.
    """
    sites, given = visits["site"].to_numpy(), codes[:, None] == np.arange(shares.shape[1])
    counts = _site_sums(given, sites)
    typical = _site_sums(given * shares, sites) / np.maximum(counts, 1)
    votes = np.where(
        counts.any(axis=1, keepdims=True), counts * np.sqrt((shares + 0.05) / (typical + 0.05)), remembered
    )
    return _normalised(votes + _MODEL_VOTE * shares), votes.sum(axis=1) > 0


def remembered_labels(visits: pl.DataFrame, known: pl.DataFrame, classes: pl.Series) -> Floats:
    """For each visit, the labels that the same person gave at that spot in the training diary (`labelled_sites`)."""
    here = visits.drop_nulls(["lat", "lon"]).unique("site", keep="first").select("user_id", to="site", y="lat", x="lon")
    band = (pl.col("lat") * 500).floor()  # 220 m of latitude, so that a person's places are not all paired
    pairs = pl.concat(known.with_columns(band=band + step) for step in (-1, 0, 1))
    pairs = pairs.join(here.with_columns(band=(pl.col("y") * 500).floor()), on=["user_id", "band"])
    pairs = pairs.with_columns(apart=distance_expr("lat", "lon", "y", "x")).filter(pl.col("apart") <= _SAME_PLACE_M)
    pairs = pairs.sort("apart", "to").unique(["site", "label"], keep="first")
    counts = np.zeros((visits.height, len(classes)))
    np.add.at(counts, (pairs["to"].to_numpy(), codes_of(pairs["label"], classes)), pairs["visits"].to_numpy())
    return counts.take(visits["site"].to_numpy(), axis=0)


def _site_sums(values: Array, sites: Ints) -> Floats:
    return np.column_stack([np.bincount(sites, column) for column in values.T]).astype(np.float64)[sites]


def _normalised(votes: Floats) -> Floats:
    return np.asarray(votes / votes.sum(axis=1, keepdims=True))
