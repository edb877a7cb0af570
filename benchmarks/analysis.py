"""Tables, matrices and measures.

python benchmarks/analysis.py [measures] [motion] [million] [coverage] [shares] [taxis]

`measures`, `motion` and `shares` need GeoLife; to skip a build, give a diary of it, unlabelled, in $GEOLIFE_DIARY.
Times are CPU seconds, the least of several calls.
"""

import os
import sys
import time
from datetime import UTC, datetime, timedelta
from functools import cache

import numpy as np
import polars as pl
from harness import SHARED, best_seconds, outside_data, print_race

import wayfare as wf
from wayfare import analysis
from wayfare.analysis.sample import Sample
from wayfare.core.geodesy import distance_m
from wayfare.core.localtime import local_clock
from wayfare.diary.modes import coarse_modes


def cpu_seconds(call, repeats=15):
    return best_seconds(call, repeats, time.process_time)


@cache
def geolife():
    saved = os.environ.get("GEOLIFE_DIARY")
    return wf.Diary.load(saved) if saved else wf.build_diary(wf.read_fixes(outside_data("geolife")).drop("mode"))


def measures():
    """Both get the same visits, each at its place's centre, since fastmob tells places apart by position."""
    import fastmob as fm

    diary = geolife()
    stops = diary.stops.drop("lat", "lon").join(
        diary.places.select("place_id", "lat", "lon"), "place_id", maintain_order="left"
    )
    diary = diary.replace(stops=stops).of_people(stops["user_id"].unique())

    visits = stops.select(
        "lat",
        uid="user_id",
        lng="lon",
        location_id="place_id",
        datetime=pl.col("started_at").dt.replace_time_zone(None),
    )
    days = visits.with_columns(
        datetime=local_clock(stops),
        end=local_clock(stops, "finished_at"),
        purpose=stops["activity"].fill_null("other").str.to_uppercase(),
    )

    def ours(name):
        return lambda: wf.measures(diary, name)

    def last(table):
        return table.sort("uid").drop("uid")[:, -1].to_numpy()

    def race(job, call, peer, repeats=15):
        print_race(job, cpu_seconds(call), "fastmob", cpu_seconds(peer, repeats))

    def compare(job, own, theirs):
        apart = np.abs(own - theirs) / np.maximum(np.abs(theirs), 1e-3)
        print(
            f"  {job} differs by a median of {np.median(apart):.1e}, at most {apart.max():.1e}; "
            f"by over 1% for {(apart > 0.01).sum()} of {len(apart)}"
        )

    peers = {
        "gyration_m": (lambda: fm.radius_of_gyration(visits), 1000),
        "k_gyration_m": (lambda: fm.k_radius_of_gyration(visits, 2), 1000),
        "random_entropy": (lambda: fm.random_entropy(visits), 1),
        "uncorrelated_entropy": (lambda: fm.uncorrelated_entropy(visits), 1),
        "real_entropy": (lambda: fm.real_entropy(visits), 1),
    }
    for name, (peer, scale) in peers.items():
        race(name, ours(name), peer)
        compare(name, ours(name)()[name].to_numpy(), scale * last(peer()))

    def flat_gyration(person):
        return np.sqrt(
            np.mean(
                distance_m(*person.select(pl.col("lat", "lng").mean()).row(0), *person["lat", "lng"].to_numpy().T) ** 2
            )
        )

    def overlapping_entropy(person):
        word, size = "".join(map(chr, person["location_id"] % 10**7)), person.height
        lengths = (
            next((n for n in range(1, size - at) if word.find(word[at : at + n]) == at), size - at)
            for at in range(size)
        )
        return size * np.log2(size) / sum(lengths)

    people = visits.partition_by("uid")
    compare(
        "gyration about the mean latitude and longitude",
        np.array([*map(flat_gyration, people)]),
        1000 * last(fm.radius_of_gyration(visits)),
    )
    compare(
        "real entropy with overlapping matches",
        np.array([*map(overlapping_entropy, people)]),
        last(fm.real_entropy(visits)),
    )

    def predictability():
        return fm.trajectory_predictability(visits, "uid", "location_id", "datetime")

    race("predictability", ours("predictability"), predictability)
    compare(
        "predictability",
        ours("predictability")()["predictability"].to_numpy(),
        predictability().sort("uid")["predictability"].to_numpy(),
    )
    race("jumps and waits", lambda: analysis.jumps(diary), lambda: (fm.jump_lengths(visits), fm.waiting_times(visits)))
    jumps = analysis.jumps(diary)
    compare("jumps", jumps["jump_m"].to_numpy(), 1000 * np.asarray(fm.jump_lengths(visits, merge=True)))
    compare("waits", jumps["wait_minutes"].to_numpy(), np.asarray(fm.waiting_times(visits, merge=True)) / 60)
    race(
        "frequency and rank",
        lambda: analysis.place_ranks(diary),
        lambda: (fm.location_frequency(visits), fm.frequency_rank(visits)),
    )
    compare(
        "frequency",
        np.sort(analysis.place_ranks(diary)["share"]),
        np.sort(fm.location_frequency(visits)["location_frequency"]),
    )

    def motifs():
        return fm.daily_motifs(
            days,
            uid_col="uid",
            location_col="location_id",
            purpose_col="purpose",
            datetime_col="datetime",
            end_datetime_col="end",
        )

    race("motifs", lambda: analysis.daily_motifs(diary), motifs)
    both = analysis.daily_motifs(diary).join(
        motifs().select("motif_id", pl.col("date").cast(pl.Date), user_id="uid"), ["user_id", "date"]
    )
    dated = days.select(
        user_id="uid",
        date=pl.col("datetime").dt.date(),
        until=pl.col("end").dt.date(),
        place="location_id",
        home=pl.col("purpose") == "HOME",
    )
    dated = dated.with_columns(date=pl.date_ranges("date", "until")).explode("date")
    closed = dated.group_by("user_id", "date").agg(
        round=pl.col("home").first() & (pl.col("place").first() == pl.col("place").last())
    )
    for name, some in (
        ("days", both),
        ("days from home to home", both.join(closed.filter("round"), ["user_id", "date"])),
    ):
        agree = some.select((pl.col("motif").eq_missing(pl.col("motif").mode().first().over("motif_id"))).mean()).item()
        print(f"  its motif tells ours on {agree:.1%} of {some.height:,} {name}")

    def risk():
        return fm.privacy.unique_location_risk(visits, 2, h3_resolution=8)

    race("risk", lambda: analysis.reidentification_risk(diary), risk, 2)
    compare("risk", analysis.reidentification_risk(diary)["risk"].to_numpy(), last(risk()))

    def shared():
        cells = fm.latlng_to_h3(visits, 9)
        return fm.visits_per_location(cells.drop("location_id"), location_id_col=cells.columns[-1])

    race("shared places", lambda: analysis.shared_places(diary, internal=True), shared)
    everything = [
        *(peer for peer, _ in peers.values()),
        predictability,
        lambda: fm.jump_lengths(visits),
        lambda: fm.waiting_times(visits),
    ]
    race("all of wf.measures", lambda: wf.measures(diary), lambda: [peer() for peer in everything])
    race(
        "matrix of cells",
        lambda: wf.od_matrix(diary, resolution=8, internal=True),
        lambda: fm.trajectory_to_od(visits, 8, drop_self_loops=False),
    )


def motion():
    import fastmob as fm
    import movingpandas as mpd

    diary = geolife()
    fixes = diary.fixes.select(uid="user_id", datetime=pl.col("time").dt.replace_time_zone(None), lat="lat", lng="lon")
    times = [datetime(2008, 11, 1) + timedelta(hours=hour) for hour in range(1000)]
    zoned = [time.replace(tzinfo=UTC) for time in times]
    ours = cpu_seconds(lambda: analysis.positions_at(diary, zoned), 3)
    print_race(
        "positions at 1,000 times", ours, "fastmob", cpu_seconds(lambda: fm.trajectory.interpolate_at(fixes, times), 2)
    )
    ours = cpu_seconds(lambda: analysis.with_speeds(diary), 2)
    print_race(
        "speeds and headings",
        ours,
        "fastmob's jump lengths alone",
        cpu_seconds(lambda: fm.jump_lengths(fixes, merge=True), 2),
    )
    some = fixes.head(20_000).to_pandas()

    def peer():
        track = mpd.Trajectory(some, 1, t="datetime", x="lng", y="lat")
        track.add_speed(), track.add_direction()

    print_race(
        "speeds and headings",
        ours,
        "MovingPandas, scaled from 20,000 fixes,",
        cpu_seconds(peer, 1) * fixes.height / 20_000,
    )


def million():
    """A survey of 250,000 people with four trips each, every one between two positions of its own."""
    rng, size = np.random.default_rng(0), 1_000_000
    person = pl.Series(np.arange(size) // 4)
    start = pl.Series(
        1_746_403_200 + 86_400 * (person % 7) + 3600 * (7 + 3 * (np.arange(size) % 4)) + rng.integers(0, 3600, size)
    )
    trips = {
        "person": person,
        "household": person // 2,
        "weight": 1 + person % 5,
        "start": pl.select(pl.from_epoch(start)).to_series(),
        "end": pl.select(pl.from_epoch(start + rng.integers(300, 3600, size))).to_series(),
        "mode": pl.Series(["walk", "bike", "bus", "car"]).gather(rng.integers(0, 4, size)),
        "activity": pl.Series(["work", "shop", "leisure", "home"]).gather(np.arange(size) % 4),
        "distance_km": rng.lognormal(1, 0.8, size),
        **{
            f"{end}_{axis}": rng.normal(mean, 0.03, size)
            for end in ("origin", "destination")
            for axis, mean in (("lat", 37.76), ("lon", -122.44))
        },
    }
    diary, polygons = (
        wf.read_trips(pl.DataFrame(trips), tz="America/Los_Angeles"),
        SHARED / "data/areas/san-francisco.geojson",
    )
    jobs = {
        "trips per day by mode": lambda: wf.tabulate(diary, "trips-per-day", by="mode"),
        "km share by weekday, mode and activity": lambda: wf.tabulate(
            diary, "km-share", by=["weekday", "mode", "activity"]
        ),
        "CO2 per day by mode": lambda: wf.tabulate(diary, "co2-per-day", by="mode"),
        "matrix of cells": lambda: wf.od_matrix(diary, resolution=7),
        "matrix of small cells": lambda: wf.od_matrix(diary, resolution=9),
        "matrix of polygons by period and mode": lambda: wf.od_matrix(diary, polygons=polygons, by=["period", "mode"]),
    }
    for job, call in jobs.items():
        print(f"{job}: {cpu_seconds(call, 2):.2f} s", flush=True)


def coverage(samples=400):
    """Samples of whole households from one large simulated town, whose own figures are the truth."""
    rng, town = np.random.default_rng(7), wf.simulate.town(people=600, days=4, seed=11, phones=["motion"]).diary
    town = town.replace(people=town.people.with_columns(weight=rng.lognormal(0, 0.4, town.people.height)), fixes=None)
    households = town.people.select("user_id", home=Sample(town).households)
    homes = households["home"].unique().sort()
    for size in 25, 100:
        drawn = pl.DataFrame({"home": homes.sample(samples * size, with_replacement=True, seed=size)}).with_row_index(
            "draw"
        )
        copies = drawn.join(households, "home").sort("draw", "user_id").with_row_index("copy")

        def copied(table, copies=copies):
            rows = copies.select("copy", "user_id").join(table, "user_id", maintain_order="left_right")
            ids = [
                pl.col(name) % 10**7 + 10**7 * pl.col("copy").cast(pl.Int64)
                for name in ("trip_id", "leg_id")
                if name in rows
            ]
            return rows.with_columns(*ids, user_id=pl.col("copy").cast(pl.String).str.zfill(7)).drop("copy")

        people = copied(town.people).with_columns(
            household=copies["draw"].cast(pl.String), sample=copies["draw"] // size
        )
        surveys = wf.Diary(people=people, **{name: copied(getattr(town, name)) for name in ("trips", "legs", "days")})
        for measure in "trips-per-day", "km-per-day", "minutes-per-day", "co2-per-day", "trip-share", "km-share":
            by = ["mode"] * measure.endswith("share")
            truth = wf.tabulate(town, measure, by=by).select(*by, truth="estimate")
            found = wf.tabulate(surveys, measure, by=["sample", *by])
            found = found.join(truth, by) if by else found.join(truth, how="cross")
            covered = found.select(pl.col("truth").is_between("lower", "upper").sum()).item()
            print(f"{size} households, {measure}: {covered / samples / truth.height:.1%} covered", flush=True)


def shares():
    """Half the summed error of the mode shares, in points, over the trips of GeoLife that lie within labelled time."""
    diary, labels = geolife(), []
    for file in outside_data("geolife").parent.glob("geolife*/**/labels.txt"):
        rows = pl.read_csv(file, separator="\t", new_columns=["since", "until", "true"], truncate_ragged_lines=True)
        times = pl.col("since", "until").str.to_datetime("%Y/%m/%d %H:%M:%S", time_zone="UTC", strict=False)
        labels.append(rows.with_columns(times, user_id=pl.lit(file.parent.name), true=coarse_modes(rows["true"])))
    labels = pl.concat(labels).drop_nulls().unique().sort("since")
    legs = diary.legs.with_columns(
        since=pl.col("started_at") + (pl.col("finished_at") - pl.col("started_at")) / 2
    ).sort("since")
    legs = legs.join_asof(labels, on="since", by="user_id", check_sortedness=False)
    legs = legs.filter((pl.col("until") > pl.col("since")).fill_null(False).all().over("trip_id"))
    truth = (
        legs.group_by("trip_id", "true")
        .agg(pl.col("distance_m").sum())
        .sort("distance_m")
        .unique("trip_id", keep="last")
    )
    trips = diary.trips.join(truth.select("trip_id", "true"), "trip_id", maintain_order="left")
    for name, parity in ("even", 0), ("odd", 1):
        some = trips.filter(pl.col("user_id").cast(pl.Int64) % 2 == parity)
        true = dict(some["true"].value_counts(normalize=True).rows())
        for probabilities in False, True:
            table = wf.tabulate(
                diary.replace(trips=some), "trip-share", by="mode", all_days=True, probabilities=probabilities
            )
            found = dict(table.select("mode", "estimate").rows())
            error = sum(abs(found.get(mode, 0) - true.get(mode, 0)) for mode in {*found, *true}) * 50
            print(f"{name} people, {some.height:,} trips, {probabilities=}: {error:.1f}")


def taxis():
    diary = wf.build_diary(wf.read_fixes(SHARED / "data/cabs/cabs.parquet"), trips_by="occupied")
    empty, silent = analysis.fleet_use(diary)["empty_share"].item(), diary.trips["flags"].str.contains("silence").sum()
    print(f"Taxis: {empty:.0%} of the km are empty; {silent} of {diary.trips.height:,} fares are flagged for silence")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (measures, motion, million, coverage, shares, taxis)}
    for name in sys.argv[1:] or parts:
        parts[name]()
