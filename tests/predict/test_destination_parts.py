"""Each kernel and formula beside a slow, obvious twin."""

import numpy as np
import polars as pl
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from predict.journeys import FORK, GYM, HOME, LONDON, WORK, commuting, journey
from scipy import integrate, optimize, special, stats
from scipy.spatial.distance import cdist
from street_maps import Map

from wayfare.core.geodesy import shifted, to_xyz
from wayfare.predict.destination import DestinationModel, index, matches, motion, prior, udtm
from wayfare.predict.destination.calibration import Calibration
from wayfare.predict.destination.candidates import ANCHORS
from wayfare.predict.destination.decisions import best_circles, density_at, geometric_median, inside
from wayfare.predict.destination.ends import cluster, with_places
from wayfare.predict.destination.examples import checks, examples, moments
from wayfare.predict.destination.features import END, describe
from wayfare.predict.destination.matches import MATCH
from wayfare.predict.destination.mixture import Scorer
from wayfare.predict.destination.streets import UNIT_M, Streets
from wayfare.predict.destination.trips import prefixes_of, whole_trips
from wayfare.world.osm import read_osm

seeds = st.integers(0, 1000)


def past(table):
    return with_places(whole_trips(table), 0)


@given(seeds)
def test_densities_and_statistics_match_scipy(seed):
    random = np.random.default_rng(seed)
    pools = [np.append(random.normal(0, 1, 200), random.uniform(2, 6, 100)), random.exponential(2, 50)]
    densities = udtm.Densities.of(np.concatenate(pools), np.repeat([0, 1], [300, 50]), 2)
    seen = random.normal(1, 1, 12)
    for number, pool in enumerate(pools):
        exact = stats.gaussian_kde(pool, bw_method=1.06 * len(pool) ** -0.2)
        cdf = np.vectorize(lambda value, exact=exact: exact.integrate_box_1d(-np.inf, value))
        assert densities.bandwidths[number] == pytest.approx(exact.covariance.item() ** 0.5)
        assert densities.cdf(seen)[number] == pytest.approx(cdf(seen), abs=0.003)
        assert densities.ks_statistics(seen)[number] == pytest.approx(
            stats.ks_1samp(seen, cdf, method="asymp").statistic, abs=0.003
        )


@pytest.mark.parametrize("samples", [1, 12, 101, 500])
def test_the_critical_value_rejects_one_in_twenty(samples):
    assert stats.kstwo.sf(udtm.critical_value(samples), samples) == pytest.approx(0.05, abs=0.001)


def test_sub_trajectories_join_every_ordered_pair_of_visits():
    nodes, dwelt = np.array([0, 0, 5, 1, 1, 2]), np.array([1, 0, 0, 1, 1, 1], bool)
    assert udtm.sub_trajectories(np.array([0, 6]), nodes, dwelt).tolist() == [[0, 1, 0, 3], [0, 2, 0, 5], [1, 2, 3, 5]]


def test_udtm_keeps_what_the_test_accepts_or_else_the_closest_and_drops_fixes_with_no_pool():
    model = DestinationModel("udtm").fit(commuting(14).filter(pl.col("trip_id") % 2 == 0))
    assert model.predict(journey(1, "ann", 0, [HOME, FORK], every_s=500)).height == 2
    assert model.predict(journey(1, "ann", 0, [HOME, FORK], every_s=15))["probability"].to_list() == [1.0]
    from_the_gym = journey(1, "ann", 0, [GYM, HOME, FORK, WORK], every_s=60)  # no pool starts at the gym
    expected = model.predict(from_the_gym.slice(5))
    assert model.predict(from_the_gym).select("lat", "probability").equals(expected.select("lat", "probability"))


def test_the_state_sums_up_the_fixes():
    prefix = prefixes_of(journey(1, "ann", 24 * 140 + 8, [HOME, FORK, WORK]).head(-1)).prefix(0)
    points, state = np.column_stack(to_xyz(prefix.lat, prefix.lon)), prefix.state
    assert state[motion.PATH] == pytest.approx(np.linalg.norm(np.diff(points, axis=0), axis=1).sum())
    assert state[motion.STEADY_SPEED] == pytest.approx(8, abs=0.3)
    assert (state[motion.HOUR], state[motion.WEEKDAY]) == (9, 0)  # British Summer Time
    behind = points[np.linalg.norm(points - points[-1], axis=1) >= 800][-1]
    assert state[motion.FAR : motion.FAR + 3] == pytest.approx(behind, abs=0.01)


@given(seeds)
def test_a_simplified_route_stays_near_every_fix(seed):
    line = np.random.default_rng(seed).normal(0, 60, (30, 2)).cumsum(axis=0)
    kept = np.zeros(30, bool)
    index._simplify(np.pad(line, [(0, 0), (0, 2)]), index.frozen(np.array([0, 30]), np.int64), kept)
    assert shapely.distance(shapely.points(line), shapely.LineString(line[kept])).max() <= 30
    assert kept[0] and kept[-1] and not kept.all()


def test_a_history_built_trip_by_trip_matches_like_one_built_at_once(monkeypatch):
    monkeypatch.setattr(index, "_MERGE_AT", 300)
    trips = past(pl.concat([commuting(7), commuting(7, "bob")]))
    grown = index.TripIndex(trips.take(np.arange(2)))
    for row in range(2, len(trips)):
        grown.add(trips.take(np.array([row])))
    found, expected = (matches.find_matches(one, trips.prefix(0, 5)) for one in (grown, index.TripIndex(trips)))
    own = found.rows[:, MATCH.is_own] > 0
    assert own.sum() == 3  # home, work and the gym
    assert found.rows[own, MATCH.ends].sum() == 2 * 14
    assert found.rows[~own, MATCH.ends].sum() == 14  # all of Bob's trips take this street
    np.testing.assert_array_equal(found.rows, expected.rows)


def test_an_example_sees_neither_its_own_trip_nor_a_later_one():
    trips = past(pl.concat([commuting(6), commuting(6, "bob")]))
    known, matched = index.TripIndex(trips), 0
    for example in examples(trips, np.arange(len(trips)), 100, np.random.default_rng(0)):
        found = matches.find_matches(known, example.prefix, own_until=example.own_until)
        earlier = known.facts[: known.count, index.FINISHED] < example.prefix.history_until
        assert example.prefix.history_until <= example.prefix.state[motion.ORIGIN + motion.TIME]
        hers = (trips.table["user_id"] == example.prefix.user_id).to_numpy()
        stale = known.facts[: known.count, index.FINISHED] < example.own_until
        assert found.totals[MATCH.visits] == (earlier & hers & stale).sum()
        assert found.rows[found.rows[:, MATCH.is_own] == 0, MATCH.ends].sum() <= (earlier & ~hers).sum()
        matched += found.rows[:, MATCH.ends].sum()
    assert matched > 500


def test_checks_take_every_trip_that_is_under_way_alike():
    trips = past(pl.concat(journey(n, "ann", n, [HOME, (end, 0)]) for n, end in enumerate([2000, 20_000])))
    drawn = list(checks(trips, np.arange(2), 2000, np.random.default_rng(0)))
    early = [example.row for example in drawn if example.prefix.elapsed < 200]
    assert np.mean(early) == pytest.approx(0.5, abs=0.05)
    assert all(example.seconds_left > 0 for example in drawn)


def test_trips_are_drawn_alike_but_for_the_brief_ones():
    ends = [200, 2000, 4000, 8000, 20_000]
    trips = past(pl.concat(journey(n, "ann", 2 * n, [HOME, (end, 0)], every_s=5) for n, end in enumerate(ends)))
    rows, seen = moments(trips, np.arange(5), 8000, np.random.default_rng(0))
    weights = np.minimum(trips.durations() / min(np.median(trips.durations()) / 2, 240e6), 1)
    assert weights[0] < 0.2
    np.testing.assert_allclose(np.bincount(rows) / 8000, weights / weights.sum(), atol=0.01)
    assert ((seen >= 1) & (seen < np.diff(trips.offsets)[rows])).all()


def test_each_match_counts_for_the_candidate_beside_it():
    trips = past(pl.concat([commuting(9), commuting(9, "bob")]))
    known, prefix = index.TripIndex(trips), trips.prefix(0, 5)
    found = matches.find_matches(known, prefix)
    evidence, candidates = describe(prefix.state, found, np.empty((0, 5)), 500.0)
    metres = cdist(evidence.guesses[ANCHORS:, :3], found.rows[:, MATCH.end : MATCH.end + 3])
    assert len(candidates) == ANCHORS + 3
    shares = evidence.ends[ANCHORS:, END.share_visits : END.share_visits + matches.KINDS]
    np.testing.assert_allclose(shares, (metres < 200) @ found.rows[:, : matches.KINDS] / (found.totals + 0.02), 1e-5)


@pytest.mark.parametrize(("metres", "blur"), [(0, 60), (450, 120), (900, 400), (300, 3000)])
def test_the_mass_in_a_circle_is_the_integral_of_the_density(metres, blur):
    point = np.array([[metres, 0, 0, 1, blur]], float)

    def density(angle, out):
        return out * density_at(point, np.array([out * np.cos(angle), out * np.sin(angle), 0])) / np.pi

    assert inside(metres**2, blur, 500)[0] == pytest.approx(integrate.dblquad(density, 0, 500, 0, 2 * np.pi)[0])


def blurred_points(seed):
    random = np.random.default_rng(seed)
    return np.column_stack(
        [random.normal(0, 900, (25, 2)), np.zeros(25), random.dirichlet(np.ones(25)), np.full(25, 120)]
    )


@given(seeds)
def test_the_first_circle_holds_what_it_says_and_more_than_any_on_a_candidate(seed):
    rows, circles = blurred_points(seed), np.empty((5, 4))
    count = best_circles(rows, np.zeros(25, bool), 500.0, np.empty((4, 25)), np.empty(5, np.int64), circles)
    squares = cdist(np.vstack([circles[:1, :3], rows[:, :3]]), rows[:, :3]) ** 2
    held = np.vectorize(inside)(squares, 120, 500)[0] @ rows[:, 3]
    assert circles[0, 3] == pytest.approx(held[0])
    assert held[0] >= held[1:].max() - 1e-9
    assert circles[:count, 3].sum() <= 1


@given(seeds)
def test_the_median_has_the_least_expected_distance(seed):
    rows = blurred_points(seed)

    def expected(point):
        return rows[:, 3] @ np.sqrt(((rows[:, :3] - point) ** 2).sum(axis=1) + 0.5 * rows[:, 4] ** 2)

    assert expected(geometric_median(rows)) <= optimize.minimize(expected, np.zeros(3)).fun + 1


@given(seeds)
def test_clusters_are_no_wider_than_their_radius_allows(seed):
    points = np.random.default_rng(seed).normal(0, 200, (80, 3))
    labels = cluster(points, 150)
    assert cdist(points, points)[labels == labels[:, None]].max() <= 2 * (150 + 87)
    assert labels.max() < 60


def slopes_by_differences(layers, loss, size=0.002):
    """The loss's slope along one direction of each layer's biases."""
    measured = []
    for layer in layers:
        losses = []
        for step in (size, -2 * size, size):
            layer[-1] += step * np.cos(np.arange(layer.shape[1]))
            losses.append(loss())
        measured.append((losses[0] - losses[1]) / (2 * size))
    return measured


def along_that_direction(gradients):
    return [gradient[-1] @ np.cos(np.arange(gradient.shape[1])) for gradient in gradients]


@pytest.fixture(scope="module")
def streets(tmp_path_factory):
    """A fork, and a one-way street from work to the gym."""
    city = Map(LONDON).way(1, HOME, FORK, WORK).way(2, FORK, GYM).way(3, WORK, (5000, 0), GYM, oneway="yes")
    return Streets.under(past(commuting(7)), read_osm(city.save(tmp_path_factory.mktemp("map") / "city.osm")))


def test_costs_follow_the_streets_and_their_one_way_signs(streets):
    points = np.array([to_xyz(*shifted(*LONDON, *point)) for point in (HOME, FORK, WORK, GYM, (-3000, 0))])
    junctions = cdist(points[:4], streets.junctions).argmin(axis=1)
    metres = UNIT_M * streets.costs_to(points)[junctions] / (1.3 / 1.15)
    branch, back_street = np.hypot(2000, 2000), 2 * np.hypot(1000, 2000)
    assert metres[0, :4] == pytest.approx([0, 2000, 2000 + branch, 2000 + branch], abs=10)
    assert (metres[2, 3], metres[3, 2]) == pytest.approx((back_street, 2 * branch), abs=10)
    assert 5000 < metres[1, 4] < 6000  # off the map, by way of its nearest edge
    for way, making_for in ([HOME, FORK], 1), ([FORK, HOME], 0), ([HOME, (0, 2000)], None):
        state = prefixes_of(journey(1, "ann", 0, way).head(5)).prefix(0).state
        assert streets.next_junctions(state[None])[0, 0] == (-1 if making_for is None else junctions[making_for])


def test_the_branch_not_taken_is_a_detour(streets):
    trips = past(commuting(7))
    net = prior.Prior.untrained(trips.xyz(), 500, streets, np.random.default_rng(0))
    bands = net._run(trips.prefix(0, 14).state[None], streets).bands[0, 1]
    detours = (bands - len(net.cells) - prior._BANDS) // prior._LEFT
    work, gym = cdist(trips.xyz()[[0, 10]], net.cells[:, :3]).argmin(axis=1)
    assert detours[work] == 0
    assert detours[gym] > 8


def test_the_priors_gradient_matches_finite_differences(streets):
    trips, random = past(commuting(7)), np.random.default_rng(0)
    net, states = prior.Prior.untrained(trips.xyz(), 500, streets, random), trips.prefix(0, 6).state[None]
    net.network.layers[-1][:] = random.normal(0, 0.1, net.network.layers[-1].shape)
    measured = slopes_by_differences(net.network.layers, lambda: -np.log(net._run(states, streets).shares[0, 1]))
    values, _, bands, shares = net._run(states, streets)
    shares[0, 1] -= 1
    prior._slopes(shares, bands, values[-1])
    assert along_that_direction(net.network.gradients(values, values[-1])) == pytest.approx(measured, abs=0.03)


@pytest.mark.parametrize("density", [0.0, 1e-5])
def test_the_scorers_gradient_matches_finite_differences(density):
    trips, random = past(commuting(7)), np.random.default_rng(0)
    known, drawn = index.TripIndex(trips), list(examples(trips, np.arange(14), 4, random))
    none = np.empty((0, 5))
    evidence = [describe(one.prefix.state, matches.find_matches(known, one.prefix), none, 500.0)[0] for one in drawn]
    scorer = Scorer.untrained(evidence, random)
    for network in scorer.trips, scorer.ends:
        network.layers[:] = [layer.astype(float) for layer in network.layers]  # a short step crosses no unit's bend
        network.layers[-1][:] = random.normal(0, 0.2, network.layers[-1].shape)
    cases = scorer.cases(evidence, [one.end for one in drawn], [density] * 4)
    layers = [*scorer.trips.layers, *scorer.ends.layers]
    measured = slopes_by_differences(layers, lambda: scorer.loss(cases, 500.0)[0], 1e-7)
    assert along_that_direction(scorer.loss(cases, 500.0)[1]) == pytest.approx(measured, abs=1e-4)


def test_calibration_mends_an_error_that_changes_with_the_time():
    random = np.random.default_rng(0)
    stated, elapsed = random.uniform(0.1, 0.9, 6000), random.choice([60, 1800], 6000)
    true = special.expit(special.logit(stated) + np.where(elapsed == 60, -1, 0.5))
    fitted = Calibration.fit(stated, elapsed, np.full(6000, 900), (random.random(6000) < true).astype(float))
    corrected = [fitted.corrected(np.array([one]), time, 900)[0] for one, time in zip(stated, elapsed, strict=True)]
    assert np.abs(corrected - true).mean() < 0.02 < 0.1 < np.abs(stated - true).mean()
