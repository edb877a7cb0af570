"""Finding trips and stops: accuracy on MobilityNet and the simulated town, and speed on GeoLife beside fastmob.

python benchmarks/diary.py [accuracy] [speed]
"""

import sys
from datetime import timedelta

import polars as pl
from harness import SHARED, best_seconds, outside_data, print_race, protocol

import wayfare as wf
from wayfare.core.geodesy import distance_expr


def accuracy():
    score = protocol("trips").score
    folder = SHARED / "data" / "mobilitynet"
    truth = pl.read_csv(folder / "trips.csv", try_parse_dates=True)
    diary = wf.build_diary(wf.read_fixes(folder / "fixes.parquet"))
    ids = diary.people["user_id"].sort().to_list()
    for name, chosen in ("tuned on", ids[::2]), ("held out", ids[1::2]), ("all", ids):
        theirs = pl.col("user_id").is_in(chosen)
        print(f"MobilityNet, {name}: {score(truth.filter(theirs), diary.trips.filter(theirs))}")

    town = wf.simulate.town(seed=7)
    found = wf.build_diary(town.fixes)
    lasted = pl.col("finished_at") - pl.col("started_at")
    activities = town.diary.stops.filter(lasted >= timedelta(minutes=5))
    pairs = activities.join(found.stops, on="user_id").filter(
        pl.col("started_at") < pl.col("finished_at_right"),
        pl.col("finished_at") > pl.col("started_at_right"),
        distance_expr("lat", "lon", "lat_right", "lon_right") < 150,
    )
    for name, wanted in ("5 minutes or more", True), ("5 to 15 minutes", lasted < timedelta(minutes=15)):
        share = activities.filter(wanted)["stop_id"].is_in(pairs["stop_id"].implode()).mean()
        print(f"Town, activities of {name} found: {share:.1%}")
    print(f"Town, stops found that are activities: {pairs['stop_id_right'].n_unique() / found.stops.height:.1%}")
    print(f"Town, trips: {score(town.diary.trips, found.trips)}")


def speed():
    from fastmob import Positionfixes, preprocessing

    fixes = wf.read_fixes(outside_data("geolife")).select("user_id", "time", "lat", "lon")
    theirs = fixes.select(uid="user_id", datetime=pl.col("time").dt.replace_time_zone(None), lat="lat", lng="lon")
    stay = {"minutes_for_a_stop": 5, "spatial_radius_km": 0.1, "no_data_for_minutes": 15}

    def their_diary():
        positions = Positionfixes(theirs)
        stays = positions.generate_staypoints(**stay)
        positions.generate_triplegs(stays).generate_trips(stays.create_activity_flag(time_threshold_min=15))

    their_stays = best_seconds(lambda: preprocessing.stay_locations(theirs, **stay))
    print_race("find_stops", best_seconds(lambda: wf.find_stops(fixes)), "fastmob", their_stays)
    print_race("build_diary", best_seconds(lambda: wf.build_diary(fixes)), "fastmob", best_seconds(their_diary, 2))


if __name__ == "__main__":
    for part in sys.argv[1:] or ["accuracy", "speed"]:
        {"accuracy": accuracy, "speed": speed}[part]()
