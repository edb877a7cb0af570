"""What an evaluation of any task gives."""

from dataclasses import dataclass, field

import polars as pl


@dataclass(frozen=True)
class Evaluation:
    """Every method and baseline on one leak-free split. Nothing in it names a person or a place.

    `scores` has one row per method: `method`, `baseline` (true for the simple rules), `cases`, and figures, each of
    which may have an interval in `<figure>_low` and `<figure>_high`. Shares are per cent and end in `_pct`.
    """

    task: str
    split: str  # in words, such as "trained on each person's first 70% of trips, tested on the rest"
    headline: str  # the figure in `scores` to judge by
    scores: pl.DataFrame
    details: dict[str, pl.DataFrame] = field(default_factory=dict)  # curves, confusion matrices; each has `method`
