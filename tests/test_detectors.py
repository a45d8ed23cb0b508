import doctest

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from sklearn.svm import OneClassSVM

import flawline as fl
import reference
from flawline.svdd.copies import find_families
from flawline.svdd.neighbours import Neighbours
from flawline.svdd.sphere import Options, SphereFitter


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@pytest.mark.parametrize(("nu", "sigma", "dims"), [(0.05, 3, 8), (0.5, 1, 3), (0.2, 30, 300)])
def test_svdd_is_the_one_class_svm(simd, nu, sigma, dims):
    train, test = normal(600, dims), 1.3 * normal(200, dims, seed=1)
    ours = fl.SVDD(sigma=sigma, C=1 / (nu * 600), false_alarm_rate=None, tol=1e-5).fit(train)
    theirs = OneClassSVM(gamma=0.5 / sigma**2, nu=nu, tol=1e-5).fit(train)
    expected = 2 * theirs.decision_function(test) / (nu * 600)
    np.testing.assert_allclose(ours.decision_function(test), expected, atol=5e-6)


@pytest.mark.parametrize("form", ["origin", "equation16"])
@pytest.mark.parametrize(("sigma", "upper"), [(2.5, 0.4), (1.5, 0.06)])
def test_quasiconformal_forms_follow_the_equations(simd, form, sigma, upper):
    train, test = normal(60, 4), 1.2 * normal(100, 4, seed=1)
    ours = fl.QKSVDD(sigma, upper, None, form=form, tol=1e-6).fit(train)
    alpha, expected = reference.quasiconformal(train, test, sigma, upper, form)
    np.testing.assert_allclose(ours.dual_coef_[0], alpha[ours.support_], atol=1e-3)
    np.testing.assert_allclose(ours.decision_function(test), expected, atol=1e-3)


@pytest.mark.parametrize("sigma", ["auto", 0.01, 0.1, 0.5, 1, 2, 5, 20, 100, 1000])
@pytest.mark.parametrize("outliers", [0, 3])
@pytest.mark.parametrize("rate", [0.01, None])
@pytest.mark.filterwarnings("ignore:a false-alarm rate")
def test_far_points_are_rejected_at_every_width(simd, sigma, outliers, rate):
    train = normal(100, 5)
    train[:outliers] += 40 * np.eye(5)[:outliers]
    detector = fl.QKSVDD(sigma=sigma, false_alarm_rate=rate).fit(train)
    assert (detector.predict([[-300.0] * 5, [1e4] * 5, [1e30] * 5]) == -1).all()
    if rate:
        assert (detector.predict(np.vstack([train[:outliers], [[-12.0] * 5]])) == -1).all()
        assert (detector.predict(normal(500, 5, seed=1)) == 1).mean() > 0.9


def test_equation_16_accepts_gross_defects():
    detector = fl.QKSVDD(1.5, 0.4, None, form="equation16").fit(normal(100, 4))
    assert detector.predict([[1e3] * 4]) == 1


@pytest.mark.parametrize("kind", [fl.SVDD, fl.QKSVDD])
def test_scores_rank_far_outliers(simd, kind):
    detector = kind().fit(normal(200, 6))
    rows = np.outer([5, 20, 100, 1e3, 1e5, 1e10, 1e20, 1e40], np.ones(6))
    scores = detector.decision_function(rows)
    assert np.isfinite(scores).all() and (np.diff(scores) < 0).all()


def assert_sums_match(detector, test, tolerance):
    squared = cdist(test, detector.support_vectors_, "sqeuclidean")
    expected = logsumexp(-detector.gamma_ * squared, b=detector.dual_coef_, axis=1)
    np.testing.assert_allclose(np.log(detector.score_samples(test) / 2), expected, atol=tolerance)


@pytest.mark.parametrize("dims", [1, 3, 16, 33, 900])
@pytest.mark.parametrize("rows", [1, 7, 100])
def test_byte_rows_are_exact(simd, dims, rows):
    rng = np.random.default_rng(dims)
    # Nearly equal bright rows are where float32 dot products would cancel.
    train, test = (rng.integers(252, 256, (n, dims), np.uint8) for n in (150, rows))
    train[0] = 0
    detector = fl.SVDD(sigma=dims**0.5, C=0.02, false_alarm_rate=None).fit(train)
    assert_sums_match(detector, test, 2e-6)
    assert_sums_match(detector, test.astype(np.float32), 2e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_large_common_offset_is_harmless(simd, dtype):
    train, test = ((1e6 + normal(n, 20, seed=n)).astype(dtype) for n in (300, 50))
    assert_sums_match(fl.SVDD(4.0, false_alarm_rate=None).fit(train), test, 1e-5)


def test_clusters_far_apart_keep_their_precision(simd):
    train, test = normal(300, 3), normal(50, 3, seed=1)
    train[::2] += 1e7
    test[::2] += 1e7
    assert_sums_match(fl.SVDD(1.0, false_alarm_rate=None).fit(train), test, 1e-5)


def test_one_pass_gives_svdd_and_qk_svdd(simd):
    train, test = normal(200, 5), normal(30, 5, seed=1)
    both, plain = (kind(2.0, 0.05, None).fit(train) for kind in (fl.QKSVDD, fl.SVDD))
    terms = both.log_terms(test)
    np.testing.assert_allclose(2 * np.exp(terms[:, 0]), plain.score_samples(test), rtol=1e-5)
    np.testing.assert_allclose(terms[:, 1] + terms[:, 2], both.score_samples(test))


@pytest.mark.parametrize(
    ("rows", "upper"),
    [
        (np.array([[0.0], [1.0]]), 1.0),  # fewer than M + 1 unbounded support vectors
        (normal(20, 2), 1 / 20),  # none
        (np.repeat(normal(6, 2), 10, axis=0), 0.05),  # duplicates
    ],
)
def test_degenerate_boundaries(rows, upper):
    detector = fl.QKSVDD(1.0, upper, None).fit(rows)
    assert (detector.predict(rows) == 1).any()
    assert detector.predict(rows[:1] + 30) == -1


@pytest.mark.parametrize("rate", [0.05, 0.1, 0.3])
def test_width_search_reaches_the_rejection_rate(rate):
    detector = fl.SVDD(rejection_rate=rate, false_alarm_rate=None).fit(normal(300, 4))
    assert detector.C_ == 0.4
    assert rate <= len(detector.support_) / 300 < 1.4 * rate


@pytest.mark.parametrize("kind", [fl.SVDD, fl.QKSVDD])
@pytest.mark.parametrize("rate", [0.01, 0.1])
def test_false_alarm_rate_holds_on_fresh_samples(kind, rate):
    fits = [kind(false_alarm_rate=rate).fit(normal(1500, 8, seed=seed)) for seed in range(4)]
    rejected = np.mean([fit.predict(normal(5000, 8, seed=99)) == -1 for fit in fits])
    assert 0.6 * rate < rejected < 1.6 * rate


@pytest.mark.parametrize("shape", ["normal", "uniform", "exponential"])
def test_false_alarm_rate_holds_for_one_feature(shape):
    draw = getattr(np.random.default_rng(3), shape)
    fits = [fl.QKSVDD().fit(draw(size=(1000, 1))) for _ in range(12)]
    assert 0.006 < np.mean([fit.predict(draw(size=(5000, 1))) == -1 for fit in fits]) < 0.014


def test_chance_gaps_on_a_line_are_not_copies():
    for seed in range(40):
        families = find_families(Neighbours(normal(1000, 1, seed=seed), None, 0), 0.01)
        assert len(np.unique(families)) == 1000


def test_many_rows_keep_the_rate_and_learn_no_defect():
    train = normal(60_000, 4)
    train[:40] = 7 + 0.2 * normal(40, 4)
    detector = fl.QKSVDD().fit(train)
    assert 0.007 < (detector.predict(normal(20_000, 4, seed=1)) == -1).mean() < 0.013
    assert (detector.predict(train[:40]) == -1).all()


def test_many_rows_in_few_groups_are_all_learned():
    groups = np.arange(60_000) % 10
    detector = fl.SVDD().fit(normal(60_000, 16), groups=groups)
    assert set(groups[detector.support_]) == set(groups)


def test_an_even_magnification_retrains_as_well_from_the_support_vectors(monkeypatch):
    train, test = normal(12_000, 16), 1.2 * normal(500, 16, seed=1)
    fitter, upper = SphereFitter(train, 0.2, Options(tolerance=0.02)), np.full(12_000, 1 / 1200)
    short = fitter.fit(upper)
    assert np.isin(short.members, np.flatnonzero(short.plain_alpha)).all()
    monkeypatch.setattr(fitter, "_hardly_magnifies", lambda *_: False)
    np.testing.assert_allclose(short.margins(test), fitter.fit(upper).margins(test), atol=0.02)
    assert short.margins(train[short.alpha == 0]).max() < 0.02


@pytest.mark.parametrize("kind", [fl.SVDD, fl.QKSVDD])
def test_help_names_every_parameter_and_its_example_runs(kind):
    assert all(name in kind.__doc__ for name in kind().get_params())
    example = doctest.DocTestParser().get_doctest(kind.__doc__, {}, kind.__name__, None, 0)
    assert tuple(doctest.DocTestRunner().run(example)) == (0, 3)


def test_too_few_samples_for_the_rate_are_reported():
    with pytest.warns(UserWarning, match="takes 99 good samples"):
        fl.QKSVDD().fit(normal(30, 2))
