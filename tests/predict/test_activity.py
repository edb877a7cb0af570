import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.tree import DecisionTreeClassifier

import wayfare as wf
from wayfare.core.errors import NotEnoughDataError
from wayfare.predict import activity, place_category
from wayfare.predict.purpose import perceptron, stack
from wayfare.predict.purpose.rules import SmallTree
from wayfare.predict.purpose.visits import travel_groups, visits_of


@pytest.fixture(scope="module", autouse=True)
def small_networks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(perceptron, "_HIDDEN", (32, 16))
        patch.setattr(stack, "_FEWEST_FOR_STAGES", 150)  # so that the town's stops take both stages, and its places one
        yield


@pytest.fixture(scope="module")
def town():
    return wf.simulate.town(people=10, days=7, phones=["motion"])


@pytest.fixture(scope="module")
def survey(town):
    return town.reported().trips


@pytest.fixture(scope="module")
def model(survey):
    return wf.ActivityModel().fit(wf.read_trips(survey))


def unlabelled(diary):
    return diary.replace(
        stops=diary.stops.drop("activity", "activity_source"), places=diary.places.drop("category_source")
    )


def test_a_survey_labels_the_stops_of_other_peoples_logs(model):
    truth = wf.simulate.town(people=4, days=7, seed=5, phones=["motion"]).diary
    answers = model.predict(unlabelled(truth))
    assert answers["stop_id"].equals(truth.stops["stop_id"])
    assert (answers["activity"] == truth.stops["activity"]).mean() > 0.7
    assert answers["probability"].is_between(0, 1).all()


def test_answers_carry_the_callers_trip_ids(model, survey):
    answers = model.predict(wf.read_trips(survey.drop("activity", "origin_activity")))
    assert answers["trip_id"].drop_nulls().to_list() == survey["report_id"].to_list()
    assert set(answers.filter(pl.col("trip_id").is_null())["activity"]) == {"home"}
    assert model.predict(wf.Diary()).is_empty()


def test_given_labels_stand_and_carry_to_their_place(model, town):
    diary = unlabelled(town.diary)
    visits = diary.stops.filter(place_id=town.diary.places.filter(category="work")["place_id"][0])["stop_id"]
    assert len(visits) > 3
    edits = (
        visits.head(3)
        .to_frame("id")
        .with_columns(target=pl.lit("stop"), field=pl.lit("activity"), value=pl.lit("choir"))
    )
    answers = model.predict(wf.edit_diary(diary, edits)).filter(activity="choir")
    assert answers["stop_id"].equals(visits)
    assert (answers["probability"] == 1).to_list() == [True] * 3 + [False] * (len(visits) - 3)


def test_a_persons_labels_are_remembered_in_their_next_diary(town):
    first = town.diary.of_people(["person-02"])
    odd = first.stops.with_columns(activity=(pl.col("place_id") % 3).cast(pl.String))
    answers = wf.ActivityModel().fit(first.replace(stops=odd)).predict(unlabelled(first))
    assert (answers["activity"] == odd["activity"]).mean() > 0.95


@pytest.mark.parametrize("module", [activity, place_category])
def test_our_own_guesses_teach_nothing(town, module):
    guessed = town.diary.replace(
        stops=town.diary.stops.with_columns(activity_source=pl.lit("inferred")),
        places=town.diary.places.with_columns(category_source=pl.lit("inferred")),
    )
    with pytest.raises(NotEnoughDataError, match="no given"):
        module.evaluate(guessed)
    with pytest.raises(NotEnoughDataError, match="no given"):
        (wf.ActivityModel if module is activity else wf.PlaceCategoryModel)().fit(guessed)


@pytest.mark.parametrize("method", wf.PlaceCategoryModel.METHODS)
def test_a_saved_model_answers_the_same(town, tmp_path, method):
    fitted = wf.PlaceCategoryModel(method).fit(town.diary)
    fitted.save(tmp_path)
    diary = town.diary.replace(places=town.diary.places.drop("category", "category_source"))
    answers = fitted.predict(diary)
    assert_frame_equal(wf.load_model(tmp_path).predict(diary), answers)
    assert (
        answers.select("place_id", "category").n_unique() == fitted.predict_places(diary).height == diary.places.height
    )


def test_a_model_with_older_features_is_fitted_again(model, survey, tmp_path):
    model.save(tmp_path)
    diary = wf.read_trips(survey.drop("activity"))
    assert_frame_equal(wf.load_model(tmp_path).predict(diary), model.predict(diary))
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    manifest["meta"]["features"] = 0
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    next(tmp_path.rglob("ramps.npy")).unlink()
    assert_frame_equal(wf.load_model(tmp_path).predict(diary), model.predict(diary))


@pytest.mark.parametrize("split", ["person", "time", "thesis"])
def test_evaluation_cannot_see_the_answers(town, split):
    noise = pl.Series(np.random.default_rng(0).choice(list("abcd"), town.diary.stops.height))
    diary = town.diary.replace(stops=town.diary.stops.with_columns(activity=noise))
    assert activity.evaluate(diary, methods=["auto"], split=split).scores["accuracy_pct"][0] < 42


def test_every_method_is_scored(survey):
    scores = activity.evaluate(wf.read_trips(survey), split="thesis").scores
    right = dict(scores.select("method", "accuracy_pct").rows())
    assert scores.filter("baseline")["method"].to_list() == ["tree", "commonest"]
    assert min(right["auto"], right["rbf"], right["mlp"], right["tree"]) > right["commonest"] + 15


def test_points_of_interest_tell_what_times_cannot(town, tmp_path, wayfare_command):
    places = town.diary.places.with_columns(lat=40 + pl.int_range(pl.len()) / 100)
    places = places.with_columns(category=pl.Series(np.random.default_rng(0).choice(["p", "q"], places.height)))
    diary = town.diary.replace(places=places, stops=town.diary.stops.drop("lat", "lon"))
    pois = places.select("lat", "lon", amenity="category")
    scores = [
        place_category.evaluate(diary, methods=["auto"], pois=given).scores["accuracy_pct"][0] for given in (None, pois)
    ]
    assert scores[0] < 75 < scores[1]

    diary.save(tmp_path / "diary")
    points = [
        {"type": "Feature", "properties": {"amenity": kind}, "geometry": {"type": "Point", "coordinates": [-lon, lat]}}
        for lat, lon, kind in pois.rows()
    ]
    (tmp_path / "far.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": points}))
    command = ["train", "place-category", tmp_path / "diary", "-o", tmp_path / "model", "--pois"]
    assert "within 5 km" in wayfare_command(*command, tmp_path / "far.geojson", status=2).err
    pois.write_csv(tmp_path / "pois.csv")
    wayfare_command(*command, tmp_path / "pois.csv")
    assert wf.load_model(tmp_path / "model").predict_places(unlabelled(diary))["category"].equals(places["category"])


def test_people_who_report_the_same_trip_are_not_split():
    trips = {"person": list("abc"), "start": ["7:00"] * 3, "end": ["7:30"] * 3, "distance_m": [812, 812, 900]}
    first, second, third = travel_groups(visits_of(wf.read_trips(trips)))["household"]
    assert first == second != third


def test_the_networks_gradient_matches_finite_differences():
    random = np.random.default_rng(0)
    inputs, targets = random.normal(size=(6, 4)), random.integers(3, size=(6, 3))
    network = perceptron.Perceptron([random.normal(size=shape) for shape in ((5, 5), (6, 4), (5, 9))])

    def loss():
        shares = np.take_along_axis(network._forward(inputs, None)[1], targets[..., None], axis=2)[..., 0]
        return -(np.log(shares) * [1, 0.3, 0.3]).sum() / 6

    for layer, gradient in zip(network.layers, network.gradients(inputs, targets, None), strict=True):
        nudge, before = 1e-7 * random.normal(size=layer.shape), loss()
        layer += nudge
        assert loss() - before == pytest.approx((gradient * nudge).sum(), rel=1e-3)


def test_the_saved_tree_is_scikit_learns():
    random = np.random.default_rng(0)
    inputs, codes = random.random((300, 2)), random.integers(3, size=300)
    theirs = DecisionTreeClassifier(max_leaf_nodes=18, random_state=0).fit(inputs, codes).predict_proba(inputs)
    assert SmallTree.fit(inputs, codes, classes=3, leaves=18).probabilities(inputs) == pytest.approx(theirs)


def test_imported_home_and_work_alone_teach_nothing():
    diary = wf.simulate.town(people=2, days=5).diary
    anchor = pl.when(pl.col("activity").is_in(["home", "work", "education"]))
    stops = diary.stops.with_columns(
        activity=anchor.then(pl.col("activity").replace("education", "work")),
        activity_source=anchor.then(pl.lit("imported")),
    )
    with pytest.raises(wf.WayfareError, match="only home and work"):
        wf.ActivityModel().fit(diary.replace(stops=stops))
