"""Home and work, from when a person is at each place."""

import polars as pl

from wayfare.core.localtime import DAY, HOUR, local_clock

_QUARTER = 91 * DAY


def find_anchors(stops: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    """place_id and category ("home" or "work"), for people who have no `known` (user_id, place_id, category) one.

    Home has the most hours, with nights counted threefold, so it is right for night workers too. Each quarter with
    enough evidence may name another place, because people move and change jobs.
    """
    start = local_clock(stops).to_physical()
    visits = stops.select(
        "user_id", "place_id", start=start, end=start + (pl.col("finished_at") - pl.col("started_at")).to_physical()
    ).drop_nulls()
    first_day, last_day = pl.col("start") // DAY, pl.col("end") // DAY
    ends_a_day = (first_day != first_day.shift(-1)).fill_null(True) | (first_day != last_day)
    opens_it = pl.col("place_id") == pl.col("place_id").first()
    visits = visits.with_columns(
        quarter=pl.col("start") // _QUARTER,
        hours=(pl.col("end") - pl.col("start")) / HOUR,
        night=_hours_within(0, 6, days_a_week=7),
        office=_hours_within(8, 18, days_a_week=5),
        day=first_day,
        # A logger that is off at night still shows where the day began and ended.
        bookend=(ends_a_day & opens_it & (pl.int_range(pl.len()) > 0)).over("user_id", first_day),
    ).filter(~pl.col("place_id").is_in(known["place_id"].implode()))

    nights = pl.col("night").sum() / 6 + pl.col("bookend").sum() / 2
    score = pl.col("hours").sum() + 12 * nights
    homes = _best(visits, known, "home", score, nights, overall=0.5, quarterly=25)

    days_seen = visits.group_by("user_id").agg(days_seen=pl.col("day").n_unique())
    away = visits.join(homes, on="place_id", how="anti").join(days_seen, on="user_id")
    days = away.group_by("user_id", "place_id", "quarter", "day", "days_seen").agg(pl.col("office", "hours").sum())
    shifts = (pl.col("hours").is_between(3, 16)).sum()
    # Two shifts, and one day in eight, make a job; in a log of a day or two, one shift in office hours does.
    regular = ((shifts >= 2) & (shifts * 8 >= pl.col("days_seen").first())) | (
        (pl.col("days_seen").first() <= 2) & (pl.col("office").sum() >= 3)
    )
    score = (pl.col("office") + pl.col("hours") / 2).filter(pl.col("hours") <= 16).sum()
    works = _best(days, known, "work", score, pl.when(regular).then(shifts).otherwise(0), overall=1, quarterly=20)
    return pl.concat([homes, works])


def _best(
    visits: pl.DataFrame,
    known: pl.DataFrame,
    category: str,
    score: pl.Expr,
    evidence: pl.Expr,
    *,
    overall: float,
    quarterly: float,
) -> pl.DataFrame:
    """Each person's best-scoring place, and each quarter's, among those with that much evidence."""
    visits = visits.join(known.filter(category=category), on="user_id", how="anti")
    winners = [
        visits.group_by(*period, "place_id")
        .agg(score=score.round(3), evidence=evidence)
        .filter(pl.col("evidence") >= needed)
        .sort("score", "place_id", descending=[True, False])
        .unique(period, keep="first")
        .select("place_id")
        for period, needed in ((["user_id"], overall), (["user_id", "quarter"], quarterly))
    ]
    return pl.concat(winners).unique().with_columns(category=pl.lit(category))


def _hours_within(from_hour: int, to_hour: int, *, days_a_week: int) -> pl.Expr:
    """Hours of each visit that fall in this daily window, on the first so many days of the week."""
    window = (to_hour - from_hour) * HOUR

    def so_far(clock: pl.Expr) -> pl.Expr:
        days = clock // DAY + 3  # 1970 began on a Thursday
        today = (clock % DAY - from_hour * HOUR).clip(0, window) * (days % 7 < days_a_week)
        return (days // 7 * days_a_week + (days % 7).clip(0, days_a_week)) * window + today

    return (so_far(pl.col("end")) - so_far(pl.col("start"))) / HOUR
