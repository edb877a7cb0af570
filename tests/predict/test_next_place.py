from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import wayfare as wf
from wayfare.core.errors import NotEnoughDataError
from wayfare.predict.next_place import evaluate
from wayfare.predict.next_place.candidates import LISTED, list_candidates, mixture
from wayfare.predict.next_place.crowd import Crowd
from wayfare.predict.next_place.evidence import COUNT, PLACE
from wayfare.predict.next_place.leaving import hours_from, usual_stays
from wayfare.predict.next_place.visits import Sequences, as_visits, stop_table

MONDAY = datetime(2025, 5, 5)


def visits(places, user="ann", hours=1.0, every=2.0):
    starts = [MONDAY + timedelta(hours=every * number) for number in range(len(places))]
    table = pl.DataFrame({"user_id": user, "place_id": list(places), "started_at": starts})
    return table.with_columns(finished_at=pl.col("started_at") + timedelta(hours=hours))


def commuter(days):
    """Work from 9 to 17, the gym on Wednesdays, and home until 8."""
    rows = []
    for day in range(days):
        plan = [("work", 9, 17), *[("gym", 17.5, 19)] * (day % 7 == 2), ("home", 19.5, 32)]
        rows += [(place, *(MONDAY + timedelta(days=day, hours=hour) for hour in span)) for place, *span in plan]
    table = pl.DataFrame(rows, ["place_id", "started_at", "finished_at"], orient="row")
    return table.with_columns(user_id=pl.lit("007")).with_row_index("stop_id")


@pytest.fixture(scope="module")
def diary():
    return wf.simulate.town(people=8, days=21, phones=["motion"]).diary


@pytest.fixture(scope="module")
def early(diary):
    return diary.stops.filter(pl.col("started_at").dt.day() < 20)


@pytest.fixture(scope="module")
def models(early):
    return {method: wf.NextPlaceModel(method).fit(early) for method in wf.NextPlaceModel.METHODS}


@pytest.mark.parametrize("method", wf.NextPlaceModel.METHODS)
@pytest.mark.parametrize("day", [9, 22])  # inside the fitted history, and after it
def test_cutting_off_the_future_changes_no_answer(diary, models, method, day):
    past = diary.stops.filter(pl.col("started_at").dt.day() < day)
    whole = models[method].predict(diary).join(past, on="stop_id", how="semi", maintain_order="left")
    assert whole["stop_id"].n_unique() == past.height
    assert_frame_equal(models[method].predict(past), whole, check_exact=True)


def test_a_stops_own_end_does_not_move_its_time_of_leaving(diary, models):
    last = diary.stops.unique("user_id", keep="last", maintain_order=True)
    longer = last.with_columns(pl.col("finished_at") + timedelta(hours=5))
    first, second = (models["auto"].predict(stops, k=1).select("^leaves.*$") for stops in (last, longer))
    assert_frame_equal(first, second)


def test_new_stops_stand_on_the_fitted_history(diary, early, models):
    later = diary.stops.join(early, on="stop_id", how="anti")
    whole = models["auto"].predict(diary).join(later, on="stop_id", how="semi", maintain_order="left")
    assert_frame_equal(models["auto"].predict(later.sample(fraction=1, shuffle=True, seed=0)), whole)


def test_bare_utc_stops_keep_the_persons_local_time(diary, models):
    last = diary.stops.unique("user_id", keep="last", maintain_order=True)
    bare = last.select("stop_id", "user_id", "place_id", "started_at", "finished_at")
    assert models["auto"].predict(bare, k=1)["leaves_at"].equals(models["auto"].predict(last, k=1)["leaves_at"])


def test_the_live_answer_is_the_batch_answer(diary, early, models):
    model, recent = models["auto"], diary.stops.filter(user_id="person-02").join(early, on="stop_id", how="anti")
    recent = recent.with_columns(pl.when(pl.col("stop_id") != pl.col("stop_id").max()).then("finished_at"))
    expected = model.predict(recent).filter(stop_id=recent["stop_id"].max()).drop("stop_id")
    live = model.predict_next("person-02", recent.select("place_id", "started_at", "finished_at", "lat", "lon"))
    assert_frame_equal(live, expected)
    assert model.predict_next("nobody").is_empty()
    home = early.row(0, named=True)
    assert model.place_at(home["user_id"], home["lat"], home["lon"]) == home["place_id"]
    assert model.place_at(home["user_id"], 0, 0) is None


@pytest.mark.parametrize("method", wf.NextPlaceModel.METHODS)
def test_answers_are_ranked_probabilities(diary, models, method):
    answers = models[method].predict(diary, k=50)
    by_stop = answers.group_by("stop_id").agg(
        total=pl.col("probability").sum(),
        ranked=(pl.col("probability").diff() <= 0).all() & (pl.col("rank") == pl.int_range(1, pl.len() + 1)).all(),
        distinct=pl.col("place_id").is_unique().all(),
    )
    assert by_stop["ranked"].all() and by_stop["distinct"].all()
    assert by_stop["total"].max() <= 1 + 1e-6 and by_stop["total"].median() > 0.999
    assert answers.select(pl.col("leaves_at").is_between("leaves_earliest", "leaves_latest").all()).item()


def test_a_weekly_habit_and_the_hour_of_leaving_are_learned():
    stops = commuter(140)
    answers = wf.NextPlaceModel().fit(stops[:-30]).predict(stops[-30:].to_pandas(), k=1)
    assert answers["place_id"][:-1].to_list() == stops["place_id"][-29:].to_list()
    assert (answers["leaves_at"] - stops["finished_at"][-30:]).abs().max() < timedelta(minutes=10)


def test_an_explorer_is_expected_somewhere_new():
    stops = visits(range(40), hours=0)
    answer = wf.NextPlaceModel().fit(stops).predict_next("ann").row(0, named=True)
    assert answer["place_id"] is None and answer["probability"] == answer["somewhere_new"] > 0.8
    assert answer["leaves_at"] is None  # check-ins have no length


def test_a_forgotten_person_is_not_in_the_saved_model(tmp_path):
    model = wf.NextPlaceModel().fit(pl.concat([visits("abab"), visits(["a", "clinic", "a"], user="bob")]))
    model.forget("bob")
    model.save(tmp_path / "model")
    assert model.people == ["ann"] and model.predict_next("bob").is_empty()
    saved = "".join(pl.read_parquet(file).write_csv() for file in tmp_path.rglob("*.parquet"))
    assert "ann" in saved and "bob" not in saved and "clinic" not in saved


def test_history_under_other_place_ids_is_left_out(diary, early, models):
    later = diary.stops.join(early, on="stop_id", how="anti").with_columns(pl.col("place_id") + 500)
    with pytest.warns(wf.WayfareWarning, match="place ids of 8"):
        answers = models["auto"].predict(diary.replace(stops=later))
    assert set(answers["place_id"].drop_nulls()) <= set(later["place_id"])


def test_a_retimed_stop_counts_once():
    model, stops = wf.NextPlaceModel("commonest").fit(visits("abab")), visits("abab")[-1:]
    retimed = stops.with_columns(pl.col("started_at") + timedelta(minutes=5))
    assert model.predict(retimed)["probability"].equals(model.predict(stops)["probability"])


@settings(max_examples=15)
@given(st.lists(st.integers(0, 30), min_size=2, max_size=60))
def test_counts_match_plain_counts(places):
    sequences = Sequences(as_visits(stop_table(pl.concat([visits([1, 2], user="al"), visits(places)]))))
    now, here = len(places) + 1, places[-1]
    found = list_candidates(sequences, np.array([now]), np.ones(1), mixture({COUNT.ever: 1.0}))
    recent_first = list(dict.fromkeys(reversed(places)))
    listed = [places[row - 2] for row in found.latest[0] if row >= 0]
    assert listed == sorted(recent_first, key=lambda place: -places.count(place))[:LISTED]
    assert found.counts[0, :, COUNT.ever].sum() == len(places)
    moves = list(pairwise(places))
    for place, counts, facts in zip(listed, found.counts[0], found.place_facts[0], strict=False):
        assert counts[COUNT.from_here] == moves.count((here, place))
        assert counts[COUNT.last_few] == pytest.approx(
            sum(0.75**age for age, at in enumerate(places[::-1]) if at == place)
        )
        assert facts[PLACE.places_since] == recent_first.index(place)
        assert facts[PLACE.repeats] == moves.count((place, place))
    before = list(dict.fromkeys(reversed(places[:-1])))
    assert sequences.depths[now] == (min(before.index(here), 11) if here in before else -1)


def test_a_long_stay_ends_at_its_usual_hour():
    stops = commuter(10)
    stops[-1, "started_at"] += timedelta(hours=3)
    sequences = Sequences(as_visits(stop_table(stops)))
    assert hours_from(usual_stays(sequences, np.array([stops.height - 1]))[0]) == pytest.approx([9.5])


@settings(max_examples=15)
@given(st.lists(st.text("abc", min_size=2, max_size=8), min_size=2, max_size=4))
def test_the_crowd_counts_other_peoples_stops_so_far(plans):
    stops = pl.concat(visits(plan, user=str(who)) for who, plan in enumerate(plans))
    asked, history = as_visits(stop_table(stops)), as_visits(stop_table(stops[1:]))
    mine = plans[0]
    here, there = np.tril_indices(len(mine))
    for now, then, facts in zip(here, there, Crowd(history).facts(asked, here, there), strict=True):
        so_far, move = [plan[: now + 1] for plan in plans[1:]], (mine[now], mine[then])
        moves = sum(list(pairwise(plan)).count(move) for plan in so_far)
        from_here, visits_there = ("".join(so_far).count(place) for place in move)
        visitors = sum(mine[then] in plan for plan in so_far)
        assert facts == pytest.approx([visits_there, moves, moves / (from_here + 3), visitors])


def test_other_peoples_later_stops_change_no_answer():
    random = np.random.default_rng(0)
    stops = pl.concat(visits(random.zipf(1.5, 100) % 30, user=user) for user in "abcd").with_row_index("stop_id")
    model = wf.NextPlaceModel().fit(stops)
    past = stops.filter(pl.col("started_at") < MONDAY + timedelta(days=4))
    before, latest = model.predict(past.filter(user_id="a")), model.predict_next("a")
    cut_off = replace(model._history, rows=wf.NextPlaceModel("markov").fit(past)._history.rows)
    model._use(cut_off, model._method.learned())
    assert_frame_equal(model.predict(past.filter(user_id="a")), before, check_exact=True)
    assert not model.predict_next("a", stops.filter(user_id="a")).equals(latest)  # their earlier stops do count


def test_zones_replace_places(diary, tmp_path):
    model = wf.NextPlaceModel("rbf", zones=6).fit(diary.stops.drop("place_id"))
    model.save(tmp_path / "model")
    answers = wf.load_model(tmp_path / "model").predict(diary, k=6)
    assert set(answers["place_id"]) == set(model.zone_centres["place_id"]) == set(range(6))
    scores = evaluate(diary, methods=["mlp", "commonest"], zones=6, split="thesis").scores
    assert scores["accuracy_pct"].min() > 25


@pytest.mark.parametrize("split", ["time", "person"])
def test_auto_beats_the_rules(diary, split):
    evaluation = evaluate(diary, methods=wf.NextPlaceModel.quick_methods(), split=split)
    auto, markov, commonest = evaluation.scores["accuracy_pct"]
    assert auto > markov > commonest
    assert 75 < evaluation.details["leaving"]["covered_pct"][0] <= 100
    assert evaluation.details["confusion"].filter(method="auto")["cases"].sum() == evaluation.scores["cases"][0]
    for method, accuracy in evaluation.scores["method", "accuracy_pct"].rows():
        classes = evaluation.details["by_class"].filter(method=method)
        assert np.average(classes["accuracy_pct"], weights=classes["cases"]) == pytest.approx(accuracy)


def test_the_commands_answer_a_visit_table(models, diary, tmp_path, wayfare_command):
    models["markov"].save(tmp_path / "model")
    diary.stops.tail(5).write_csv(tmp_path / "visits.csv")
    wayfare_command("predict", tmp_path / "model", tmp_path / "visits.csv", "-k", 1, "-o", tmp_path / "out.csv")
    expected = models["markov"].predict(diary.stops.tail(5), k=1)
    assert pl.read_csv(tmp_path / "out.csv")["place_id"].equals(expected["place_id"])


def test_unusable_input_is_explained(models, diary):
    assert models["auto"].predict(diary.stops.clear()).schema == models["auto"].predict(diary.stops.head(1)).schema
    with pytest.raises(NotEnoughDataError, match="there are 1"):
        wf.NextPlaceModel().fit(visits("ab"))
    with pytest.raises(NotEnoughDataError, match="there are 0"):
        wf.NextPlaceModel().fit(wf.Diary())
    with pytest.raises(NotEnoughDataError, match="50 zones"):
        wf.NextPlaceModel(zones=50).fit(diary.stops.head(10))
    with pytest.raises(wf.InputError, match="No column place_id"):
        wf.NextPlaceModel().fit(visits("abab").drop("place_id"))
    with pytest.raises(wf.InputError, match="finishes before it starts"):
        wf.NextPlaceModel().fit(visits("abab", hours=-1))
    with pytest.raises(wf.InputError, match="k must be"):
        models["auto"].predict(diary, k=0)


def test_fitting_with_the_scores_keeps_the_weights_of_a_long_history_and_all_its_stops(monkeypatch):
    stops = wf.simulate.town(people=6, days=21, phones=["motion"]).diary.stops
    plain, model = wf.NextPlaceModel().fit(stops), wf.NextPlaceModel()
    scores = wf.evaluate("next-place", stops, methods=model.quick_methods()).scores
    assert model.fit_and_evaluate(stops).scores.equals(scores)
    assert model.predict(stops).equals(plain.predict(stops))
    monkeypatch.setattr("wayfare.predict.next_place.model._ENOUGH_STOPS", 100)
    model.fit_and_evaluate(stops)
    assert model._history.rows.equals(plain._history.rows) and not model.predict(stops).equals(plain.predict(stops))
