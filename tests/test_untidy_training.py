"""Default fits on rows as they really come: with defects, copies, unlike units, no-data marks."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from sklearn.svm import OneClassSVM

import flawline as fl

pytestmark = pytest.mark.filterwarnings("error", "ignore:a false-alarm rate")
FLT_MAX = float(np.finfo(np.float32).max)


@pytest.fixture(params=[fl.SVDD, fl.QKSVDD])
def kind(request):
    return request.param


@pytest.fixture
def normal():
    rng = np.random.default_rng(7)
    return lambda *shape: rng.normal(size=shape)


def stored_as(dtype, rows):
    if dtype == np.uint8:
        return np.clip(np.rint(60 + 12 * rows), 0, 255).astype(dtype)
    return rows.astype(dtype)


def rejected(detector, rows):
    return (detector.predict(rows) == -1).mean()


@pytest.mark.parametrize(
    ("count", "dims", "members", "offset", "spread", "dtype"),
    [
        (400, 5, 3, 7, 0, np.float64),
        (1500, 2, 6, 9, 0.2, np.float32),
        (1500, 12, 14, 3, 0.5, np.float64),
        (1000, 60, 4, 4, 0.3, np.uint8),
        (12_000, 10, 100, 6, 1, np.float32),
        (12_000, 16, 1, 6, 0, np.float64),
    ],
)
def test_a_light_far_group_is_not_learned(
    kind, normal, count, dims, members, offset, spread, dtype
):
    rows = np.vstack([offset + spread * normal(members, dims), normal(count, dims)])
    detector = kind().fit(stored_as(dtype, rows))
    assert rejected(detector, stored_as(dtype, offset + spread * normal(200, dims))) == 1
    assert rejected(detector, stored_as(dtype, normal(3000, dims))) < 0.03


@pytest.mark.parametrize("sigma", ["auto", 1.5])
def test_light_groups_that_together_outweigh_the_rate(kind, normal, sigma):
    centres = 25 * np.eye(6)
    rows = np.vstack([normal(1500, 6), np.repeat(centres, 8, axis=0) + 0.3 * normal(48, 6)])
    detector = kind(sigma).fit(rows)
    assert rejected(detector, centres) == 1
    assert 0.003 < rejected(detector, normal(4000, 6)) < 0.025


def test_a_group_is_light_by_its_weight_and_the_rate(kind, normal):
    rows, centre = np.vstack([normal(970, 6), 9 + 0.4 * normal(30, 6)]), np.full((1, 6), 9.0)
    light = np.repeat([1, 0.1], [970, 30])
    assert kind().fit(rows).predict(centre) == 1
    assert kind().fit(rows, sample_weight=light).predict(centre) == -1
    assert kind(false_alarm_rate=0.05).fit(rows).predict(centre) == -1


@pytest.mark.parametrize(
    ("count", "dims", "spread"), [(300, 6, 0.1), (3000, 1, 1), (2000, 2, 1), (2000, 30, 1)]
)
def test_a_second_mode_stays(kind, normal, count, dims, spread):
    detector = kind().fit(np.vstack([normal(count, dims), 20 + spread * normal(count // 20, dims)]))
    # The sparser mode may take all the false alarms: 1% of the rows is a fifth of it.
    assert rejected(detector, 20 + spread * normal(2000, dims)) < 0.3
    assert detector.predict(np.full((1, dims), 10.0)) == -1


@pytest.mark.parametrize(
    ("count", "dims", "times", "noise", "dtype"),
    [
        (300, 6, 3, 0, np.float64),
        (150, 40, 12, 0, np.uint8),
        (300, 40, 4, 0.1, np.uint8),
        (400, 10, 2, 1e-6, np.float32),
        (300, 10, 6, 0.2, np.float64),
        (120, 5, 25, 0.02, np.float64),
        (1500, 12, 4, 0.1, np.float32),
        (400, 8, np.arange(400) % 9 + 1, 0.05, np.float64),
    ],
)
def test_copies_keep_the_false_alarm_rate(kind, normal, count, dims, times, noise, dtype):
    rows = np.repeat(normal(count, dims), times, axis=0)
    rows = np.random.default_rng(0).permutation(rows + noise * normal(*rows.shape))
    detector = kind(false_alarm_rate=0.05).fit(stored_as(dtype, rows))
    fresh = normal(4000, dims) + noise * normal(4000, dims)
    assert 0.015 < rejected(detector, stored_as(dtype, fresh)) < 0.1
    assert rejected(detector, stored_as(dtype, fresh + 5)) == 1


def test_copies_do_not_confirm_a_rate(kind, normal):
    with pytest.warns(UserWarning, match=r"copies count once\) to confirm, and there are 40"):
        kind().fit(np.tile(normal(40, 6), (6, 1)))


@pytest.mark.parametrize("noise", [0, 0.05])
def test_crowded_modes_are_not_copies(kind, normal, noise):
    centres = normal(25, 8)
    rows, others = np.repeat(centres, 40, axis=0) + noise * normal(1000, 8), normal(500, 8)
    detector, independent = kind().fit(rows), kind().fit(rows, groups=np.arange(1000))
    assert rejected(detector, centres) == 0
    assert rejected(detector, others) == pytest.approx(rejected(independent, others), abs=0.02)


@pytest.mark.parametrize(("clusters", "dims", "count"), [(30, 3, 800), (120, 10, 2000)])
def test_rows_that_fall_into_tight_clusters_are_not_copies(kind, normal, clusters, dims, count):
    centres, rng = normal(clusters, dims), np.random.default_rng(1)
    train, fresh = (rng.choice(centres, count) + 0.02 * normal(count, dims) for _ in range(2))
    with pytest.warns(UserWarning, match="tight clusters") as warned:
        detector = kind().fit(train)
    assert warned[0].filename == __file__
    assert rejected(detector, fresh) < 0.03
    assert rejected(detector, normal(500, dims)) > 0.97


def test_uneven_runs_of_measurements_are_copies(kind, normal):
    rows = np.repeat(normal(300, 8), np.random.default_rng(1).poisson(10, 300), axis=0)
    assert rejected(kind().fit(rows + 0.05 * normal(*rows.shape)), normal(2000, 8)) < 0.04


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "units", [[1e6, 1e-3], [1, 1, 1, 1e-5], [300, 1, 1, 1, 1], np.logspace(-9, 9, 7)]
)
def test_every_feature_is_watched_whatever_its_unit(kind, normal, units, dtype):
    dims = len(units)
    rows = normal(800, dims) * units
    rows[3], rows[4, -1] = -9999, 1e30
    detector = kind().fit(rows.astype(dtype))
    assert rejected(detector, 15 * np.diag(units)) == 1
    assert rejected(detector, normal(3000, dims) * units) < 0.04


@pytest.mark.parametrize("share", [0.05, 0.5])
def test_a_second_mode_does_not_blunt_its_feature(kind, normal, share):
    rows = normal(1000, 5)
    rows[: int(1000 * share), 0] += 500
    rows[:, 1] *= 1e3
    assert rejected(kind().fit(rows), [[12, 0, 0, 0, 0], [0, 0, 12, 0, 0]]) == 1


def test_alike_features_and_bytes_stay_raw(kind, normal):
    pixels = stored_as(np.uint8, normal(300, 4) * [1, 1, 1, 0.1])
    for rows in (normal(300, 50), pixels):
        assert (kind().fit(rows).feature_scales_ == 1).all()


def test_a_given_width_keeps_raw_features(normal):
    train, test = (normal(count, 3) * [20, 1, 1] for count in (400, 100))
    ours = fl.SVDD(gamma=0.01, nu=0.2, false_alarm_rate=None, tol=1e-5).fit(train)
    theirs = OneClassSVM(gamma=0.01, nu=0.2, tol=1e-5).fit(train)
    expected = 2 * theirs.decision_function(test) / (0.2 * 400)
    np.testing.assert_allclose(ours.decision_function(test), expected, atol=5e-6)
    assert (fl.SVDD(sigma=5).fit(train).feature_scales_ == 1).all()


def test_the_recipe_holds_the_scales_that_the_core_applies(simd, normal, tmp_path):
    train, test = (normal(count, 19) * np.logspace(-3, 3, 19) for count in (300, 40))
    fl.SVDD().fit(train).save(tmp_path / "scaled")
    loaded = fl.load(tmp_path / "scaled")
    np.testing.assert_array_equal(loaded.support_vectors_, train[loaded.support_])
    scaled = (rows * loaded.feature_scales_ for rows in (test, loaded.support_vectors_))
    exponents = -loaded.gamma_ * cdist(*scaled, "sqeuclidean")
    expected = logsumexp(exponents, b=loaded.dual_coef_, axis=1)
    np.testing.assert_allclose(np.log(loaded.score_samples(test) / 2), expected, atol=1e-5)


@pytest.mark.parametrize("scales", [[1.0, 2.0], [1, 0, 1.0], [1, np.nan, 1]])
def test_damaged_scales_are_refused(normal, scales):
    fields = fl.SVDD().fit(normal(200, 3))._fields | {"detector/feature_scales": np.array(scales)}
    with pytest.raises(fl.RecipeError, match="feature_scales"):
        fl.SVDD()._adopt(fields)


@pytest.mark.parametrize("options", [{}, {"rejection_rate": 0.2}, {"sigma": 2}])
@pytest.mark.parametrize(
    ("count", "marks", "value", "dtype"),
    [
        (60, 1, 1e25, np.float64),
        (500, 1, -FLT_MAX, np.float32),
        (500, 3, FLT_MAX, np.float32),
        (500, 2, 1e100, np.float64),
    ],
)
def test_huge_cells_are_set_aside(kind, normal, options, count, marks, value, dtype):
    rows = normal(count, 5).astype(dtype)
    rows[:marks, 1] = value
    detector = kind(**options).fit(rows)
    assert rejected(detector, rows[:marks]) == rejected(detector, 10 * np.eye(5)) == 1
    assert rejected(detector, normal(2000, 5)) < 0.06


def test_a_cell_too_large_to_square_is_named(kind, normal):
    rows = normal(300, 4)
    rows[9, 3] = np.finfo(float).max
    with pytest.raises(ValueError, match=r"too large.*column 3 holds 1.79"):
        kind().fit(rows)
