from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from predict.journeys import FORK, GYM, HOME, LONDON, MONDAY, WORK, commuting, journey, metres_from
from street_maps import Map

import wayfare as wf
from wayfare.core.errors import InputError, NotEnoughDataError
from wayfare.predict.destination import DestinationModel, auto, evaluate, prior, replay, trips

LATER = 24 * 70  # a Monday


@pytest.fixture(scope="module")
def model():
    return DestinationModel().fit(commuting(42))


@pytest.fixture(scope="module")
def town():
    return wf.simulate.town(people=6, days=14, phones=["motion"]).diary


@pytest.fixture(scope="module")
def fares():
    return pl.concat(journey(n, f"cab{n % 120}", n, [HOME, FORK, (WORK, GYM)[n % 2]], every_s=60) for n in range(240))


def to_work(user_id="ann", **options):
    return journey(900, user_id, LATER + 8, [HOME, FORK, WORK], **options)


def followed(model, fixes, user_id="ann"):
    tracker = model.track(user_id)
    for fix in fixes.select("time", "lat", "lon").iter_rows():
        tracker.feed(*fix)
    return tracker


def test_the_day_decides_before_the_fork_and_the_road_after_it(model):
    saturday = journey(1, "ann", LATER + 5 * 24 + 8, [HOME, FORK, GYM])
    assert metres_from(model.predict(to_work().head(4)), WORK) < 30
    assert metres_from(model.predict(saturday.head(4)), GYM) < 30
    truant = model.predict(journey(1, "ann", LATER + 8, [HOME, FORK, GYM]).head(16))
    assert metres_from(truant, GYM) < 30
    assert truant["place_id"][0] is not None


def test_probabilities_fall_with_rank_and_do_not_depend_on_k(model):
    answers = model.predict(to_work().head(6), k=8)
    assert answers["rank"].to_list() == list(range(1, answers.height + 1))
    assert answers["probability"].is_sorted(descending=True)
    assert 0.8 < answers["probability"][0] <= answers["probability"].sum() <= 1
    assert_frame_equal(model.predict(to_work().head(6), k=2), answers.head(2))


def test_a_trip_into_the_unknown_is_somewhere_new_and_ahead(model):
    away = journey(1, "ann", LATER + 8, [HOME, (-3000, -3000)])
    best = model.predict(away).row(0, named=True)
    assert best["place_id"] is None
    assert best["somewhere_new"] > 0.7
    assert metres_from(model.predict_point(away), HOME) > 4000


def test_a_stranger_is_answered_from_everyone_else(model):
    assert metres_from(model.predict(to_work("bob").head(14)), WORK) < 200


def test_arrival_is_near_the_truth_and_inside_its_interval(model):
    trip = to_work()
    known = model.predict_arrival(trip.head(6), trip.tail(1))
    for answer in model.predict(trip.head(6)).row(0, named=True), known.row(0, named=True):
        assert abs(answer["arrives_at"] - trip["time"][-1]) < timedelta(seconds=30)
        assert answer["arrives_earliest"] <= trip["time"][-1] <= answer["arrives_latest"]
    assert followed(model, trip.head(6)).arrival(*trip.select("lat", "lon").row(-1)) == known.drop("trip_id").row(0)
    with pytest.raises(InputError, match="one position for trip 900"):
        model.predict_arrival(trip.head(6), trip.tail(2))


def assert_one_answer_every_way(model, folder):
    prefix = to_work(every_s=4).head(83)
    alone = model.predict(prefix)
    batch = pl.concat(
        [commuting(2, "bob"), prefix, prefix.head(5), to_work().with_columns(trip_id=pl.col("trip_id") + 1)]
    )
    assert_frame_equal(
        model.predict(batch.sample(fraction=1, shuffle=True, seed=0)).filter(trip_id=900), alone, check_exact=True
    )
    tracker = followed(model, prefix.head(-1))
    assert_frame_equal(
        tracker.update(*prefix.select("time", "lat", "lon").row(-1)), alone.drop("trip_id"), check_exact=True
    )
    assert tracker.point() == model.predict_point(prefix).drop("trip_id").row(0)
    model.save(folder)
    assert_frame_equal(DestinationModel.load(folder).predict(prefix), alone, check_exact=True)


@pytest.mark.parametrize("method", DestinationModel.METHODS)
def test_alone_in_a_batch_live_and_reloaded_agree(method, model, tmp_path):
    fitted = model if method == "auto" else DestinationModel(method).fit(commuting(9))
    assert_one_answer_every_way(fitted, tmp_path)
    if method != "here":
        assert metres_from(fitted.predict(to_work().head(-2)), WORK) < 100


def test_a_fleet_gets_a_prior_that_learns_where_a_street_leads(fares, monkeypatch, tmp_path):
    monkeypatch.setattr(prior, "FEWEST_TRIPS", 100)
    assert DestinationModel().fit(commuting(60, every_s=200))._method.prior_ is None  # her own trips say it all
    fleet = DestinationModel().fit(fares)
    cells = fleet._method.prior_.belief(trips.prefixes_of(to_work(every_s=60).head(8)).prefix(0).state, None)
    assert np.linalg.norm(cells[0, :3] - trips.whole_trips(to_work()).xyz()[0]) < 100
    assert_one_answer_every_way(fleet, tmp_path)


def test_a_model_with_streets_answers_without_the_map_and_passes_over_a_map_of_elsewhere(fares, monkeypatch, tmp_path):
    monkeypatch.setattr(prior, "FEWEST_TRIPS", 100)
    here, elsewhere = (
        Map(origin).way(1, HOME, FORK, WORK).way(2, FORK, GYM).save(tmp_path / f"{origin[0]}.osm")
        for origin in (LONDON, (40, 20))
    )
    fleet = DestinationModel(osm=here).fit(fares)
    here.unlink()
    assert fleet._method.prior_.costs.shape == (4, len(fleet._method.prior_.cells))
    assert metres_from(fleet.predict(to_work(every_s=60).head(8)), WORK) < 100
    assert_one_answer_every_way(fleet, tmp_path / "model")
    with pytest.warns(UserWarning, match="does not cover"):
        assert DestinationModel(osm=elsewhere).fit(fares)._method.prior_.costs is None
    with pytest.raises(InputError):
        DestinationModel(osm=here)


@pytest.mark.parametrize(("for_prior", "to_learn_on"), [(100, 100), (1000, 100), (200, 100), (1000, 1000)])
def test_fitting_and_evaluating_at_once_scores_the_same_and_knows_every_trip(
    for_prior, to_learn_on, fares, monkeypatch
):
    monkeypatch.setattr(prior, "FEWEST_TRIPS", for_prior)
    monkeypatch.setattr(auto, "_TRIPS_TO_LEARN_ON", to_learn_on)
    monkeypatch.setattr(auto, "_FEWEST_EXAMPLES", 300)
    lake = (-3000, 3000)
    every = pl.concat([fares, *(journey(300 + n, "cy", 300 + 24 * n, [HOME, lake], every_s=60) for n in range(9))])
    both = DestinationModel()
    scores = both.fit_and_evaluate(every, methods=["here"]).scores
    assert len(both.people) == 121
    assert bool(both._method.prior_) == (for_prior < 1000)
    assert metres_from(both.predict(to_work("cab0", every_s=60).head(8)), WORK) < 250
    if for_prior == 100:
        assert_frame_equal(scores, evaluate(every, methods=["auto", "here"]).scores)
    else:  # a scorer that only ever needed the prior has no cause to heed one person's trips
        assert metres_from(both.predict(journey(1, "cy", LATER + 12, [HOME, lake], every_s=60).head(7)), lake) < 250


@pytest.mark.parametrize("centre", [(-16.8, 179.98), (78.2, 15.6), (-89.9, 0.0)])
def test_anywhere_on_earth_beside_another_city(centre):
    fitted = DestinationModel().fit(pl.concat([commuting(4, centre=centre), commuting(4, "bob")]))
    prefix = to_work(centre=centre).head(10)
    assert metres_from(fitted.predict(prefix), WORK, centre) < 50
    assert metres_from(fitted.predict_point(prefix), WORK, centre) < 400


@pytest.mark.parametrize("method", DestinationModel.METHODS)
def test_one_trip_of_two_fixes_is_enough(method):
    fitted = DestinationModel(method).fit(commuting(1, every_s=5000).head(2))
    assert metres_from(fitted.predict(to_work().head(1)), HOME if method == "here" else WORK) < 50
    assert fitted.forget("ann") == 1
    assert fitted.predict(to_work().head(1))["place_id"].is_null().all()


def test_a_finished_trip_counts_at_once_and_is_saved_and_forgotten(tmp_path):
    fitted, lake = DestinationModel().fit(commuting(7)), (-3000, 3000)
    prefix = journey(1, "cy", LATER + 9, [HOME, lake]).head(6)
    before = fitted.predict(prefix)
    with ThreadPoolExecutor(3) as pool:
        outings = [journey(1, "cy", 24 * day + 9, [HOME, lake]) for day in range(70)]
        assert all(pool.map(lambda fixes: followed(fitted, fixes, "cy").finish(), outings))
    after = fitted.predict(prefix)
    assert metres_from(after, lake) < 30 < 500 < metres_from(before, lake)
    assert after["place_id"][0] is not None
    fitted.save(tmp_path)
    assert_frame_equal(DestinationModel.load(tmp_path).predict(prefix), after)

    assert fitted.people == ["ann", "cy"]
    assert fitted.replay("cy").answers.filter(rank=1)["correct"].all()
    assert fitted.forget("cy") == 70
    assert fitted.people == ["ann"]
    assert_frame_equal(fitted.predict(prefix), before)
    fitted.save(tmp_path)
    assert "cy" not in pl.read_parquet(next(tmp_path.glob("data-*/history.trips.table.parquet")))["user_id"]


def test_callers_ids_and_tables_come_back_as_given(model):
    prefix = to_work().head(6)
    expected = model.predict(prefix).drop("trip_id")
    assert model.predict(prefix.with_columns(trip_id=pl.lit("007")).to_pandas())["trip_id"][0] == "007"
    assert_frame_equal(model.predict(prefix.drop("user_id", "trip_id")).drop("trip_id"), expected)
    both = model.predict(pl.concat([prefix, to_work("bob")]), k=1)
    assert both.select("trip_id", "user_id").rows() == [(900, "ann"), (900, "bob")]
    assert model.predict(prefix.clear()).columns == model.predict(prefix).columns


def test_bad_input_is_explained(model):
    for call, message in [
        (lambda: DestinationModel("best"), "method must be one of"),
        (lambda: DestinationModel().predict(to_work()), "not fitted"),
        (lambda: DestinationModel().fit(to_work().drop("trip_id")), "no trip_id"),
        (lambda: DestinationModel().fit(to_work().head(1)), "no trip with two"),
        (lambda: model.predict(to_work(), k=0), "k must be"),
        (lambda: model.predict(to_work().with_columns(lat=float("nan"))), "Trip 900 has no fix"),
        (lambda: model.track("ann").feed(datetime(2025, 1, 1), 51, 0), "time zone"),
        (lambda: model.track("ann").feed(MONDAY, 116, 39), "Latitude"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


def test_a_late_fix_is_ignored(model):
    tracker = followed(model, to_work().head(5))
    before = tracker.answer()
    tracker.feed(MONDAY, 48.8, 2.3)
    assert tracker.answer() == before
    assert not model.track("ann").finish()


def test_a_diary_gives_its_own_places_and_never_another_persons(town):
    answers = DestinationModel().fit(town).predict(town.of_people(["person-02"])).drop_nulls("place_id")
    assert answers.height > 20
    assert set(answers["place_id"]) <= set(town.places.filter(user_id="person-02")["place_id"])


def test_past_the_limit_each_persons_latest_trips_are_kept(monkeypatch, town):
    monkeypatch.setattr(trips, "MOST_TRIPS", 12)
    latest = town.trips.group_by("user_id").tail(2)
    assert set(trips.whole_trips(town).table["trip_id"]) == set(latest["trip_id"])


def test_evaluation_beats_the_baselines_and_improves_along_the_trip(town):
    result = evaluate(town, methods=["auto", "here", "commonest"], test_trips=50)
    ours, *baselines = result.scores.to_dicts()
    assert all(rule["baseline"] and rule["hit_pct"] < ours["hit_pct_low"] for rule in baselines)
    curve = result.details["by_share"].filter(method="auto")["hit_pct"]
    assert curve[0] < curve[-1]
    assert result.details["by_minutes"]["minutes"][0] == 1
    assert result.details["calibration"].filter(method="auto")["cases"].sum() == ours["cases"]


def test_short_trips_are_scored_within_a_radius_that_suits_them():
    walks = pl.concat(journey(n, "ann", 24 * n, [HOME, (400, 0)], speed=1.3) for n in range(12))
    suited, given = (evaluate(walks, methods=["commonest", "here"], **asked) for asked in ({}, {"radius_m": 500}))
    assert "within 100 m" in suited.split and "within 500 m" in given.split
    assert given.scores["gain_pct"].to_list() == [0, 0]
    assert (
        suited.scores["gain_pct"][0] == pytest.approx(100 - suited.scores["hit_pct"][1])
        and suited.scores["hit_pct"][1] < 30
    )


def test_evaluation_cannot_know_ends_that_are_never_repeated():
    ends = np.random.default_rng(0).uniform(-60_000, 60_000, (30, 2))
    wandering = pl.concat(journey(n, "ann", 24 * n, [HOME, end], every_s=200) for n, end in enumerate(ends))
    result = evaluate(wandering, methods=["auto"])
    assert result.details["by_share"].filter(pl.col("share_pct") <= 70)["hit_pct"].max() == 0
    with pytest.raises(NotEnoughDataError):
        evaluate(commuting(2))


def test_evaluation_learns_nothing_from_trips_that_others_made_later():
    ann = [journey(n, "ann", 24 * n, [HOME, FORK, WORK if n < 10 else GYM]) for n in range(14)]
    bob = [journey(n, "bob", 24 * (100 + n), [HOME, FORK, GYM]) for n in range(14)]
    holdout = DestinationModel()._holdout(pl.concat(ann + bob), None)
    starts = [prefix.time - prefix.elapsed for prefix in holdout.questions.prefixes]
    assert holdout.training.trips.table["finished_at"].max().timestamp() <= min(starts)


def test_a_replay_answers_after_each_fix_from_earlier_trips_only(town):
    played = replay(town, "person-01")
    assert played.answers["step"].unique().to_list() == played.fixes["step"].to_list()
    assert played.answers.filter(rank=1)["correct"][-1]
    with pytest.raises(NotEnoughDataError):
        replay(town, "person-01", trip_id=town.trips["trip_id"][0])
