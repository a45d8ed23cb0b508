"""The detectors beside scikit-learn and NumPy, on simulated rows."""

from functools import cache

import numpy as np
import pytest
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import SGDOneClassSVM
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import OneClassSVM

import flawline as fl


def rows(count, dims, dtype, seed=0):
    values = np.random.default_rng(seed).normal(size=(count, dims))
    return (
        np.clip(128 + 20 * values, 0, 255).astype(dtype)
        if dtype == "uint8"
        else values.astype(dtype)
    )


def estimator(who, train, nu):
    gamma = 1 / (train.shape[1] * float(train.var()))
    if who == "flawline":
        return fl.SVDD(gamma=gamma, nu=nu, false_alarm_rate=None)
    return OneClassSVM(gamma=gamma, nu=nu)


@cache
def fitted(who, count, dims, dtype, nu):
    train = rows(count, dims, dtype)
    return estimator(who, train, nu).fit(train)


def numpy_scorer(model):
    """One float32 GEMM and in-place passes, in blocks that stay in cache."""
    centre = model.support_vectors_.mean(axis=0).astype(np.float32)
    vectors = (model.support_vectors_ - centre).astype(np.float32)
    gamma, weights = np.float32(model.gamma_), model.dual_coef_[0].astype(np.float32)
    scaled, norms = np.ascontiguousarray(2 * gamma * vectors.T), gamma * (vectors**2).sum(axis=1)

    def score_block(block):
        block = block - centre
        exponents = block @ scaled
        exponents -= norms
        exponents -= gamma * np.einsum("ij,ij->i", block, block)[:, np.newaxis]
        return 2 * (np.exp(exponents, out=exponents) @ weights)

    def score(test):
        return np.concatenate([score_block(test[k : k + 512]) for k in range(0, len(test), 512)])

    return score


VNNI = fl.simd_level() in ("avx512", "neon")
# Training rows, dims, type, ν, test rows, then the targets against NumPy and scikit-learn.
SCORING = [
    (5000, 900, "uint8", 0.095, 4096, 3 if VNNI else None, 100 if VNNI else None),
    (5000, 16, "float32", 0.5, 8192, 4, None),
    (5000, 900, "float32", 0.095, 4096, 1.3, None),
    (39, 900, "uint8", 1.0, 25, 2, None),
    (39, 900, "float32", 1.0, 25, 2, None),
]


@pytest.mark.parametrize("who", ["flawline", "NumPy", "scikit-learn"])
@pytest.mark.parametrize("case", SCORING, ids=lambda case: "-".join(map(str, case[:3])))
def test_score(race, case, who):
    *model, count, numpy_target, sklearn_target = case
    ours, test = fitted("flawline", *model), rows(count, *model[1:3], seed=1)
    group = f"score {count} x {model[1]} {model[2]}, {len(ours.support_)} support vectors"
    score, target, unit = ours.score_samples, None, 1
    if who == "NumPy":
        score, target = numpy_scorer(ours), numpy_target
    elif who == "scikit-learn":
        # OneClassSVM cannot fit at ν = 1.
        theirs = fitted(who, *model[:3], min(model[3], 0.9999))
        score, target, unit = theirs.score_samples, sklearn_target, 2 / theirs.dual_coef_.sum()
    scores = race(group, who, lambda: score(test), target)
    np.testing.assert_allclose(scores * unit, ours.score_samples(test), rtol=1e-3)


@pytest.mark.parametrize("who", ["flawline", "scikit-learn"])
@pytest.mark.parametrize(
    ("count", "dims", "target"), [(2000, 900, 5), (10_000, 900, 15), (50_000, 16, 15)]
)
def test_fit(race, count, dims, target, who):
    train = rows(count, dims, "float64")
    model = estimator(who, train, 0.05)
    rounds = 3 if count > 2000 and who != "flawline" else 11
    race(f"fit {count} x {dims} float64", who, lambda: model.fit(train), target, rounds)
    unit = 1 if who == "flawline" else 2 / (0.05 * count)
    expected = fitted("flawline", count, dims, "float64", 0.05).decision_function(train[:200])
    # Each solver may stop a tolerance short, in sums that equation 5 doubles.
    allowed = 4 * model.tol / (0.05 * count) + 2e-6
    np.testing.assert_allclose(model.decision_function(train[:200]) * unit, expected, atol=allowed)


@pytest.mark.parametrize("who", ["flawline", "scikit-learn"])
@pytest.mark.parametrize(
    ("count", "dims"), [(10_000, 4), (10_000, 16), (10_000, 200), (30_000, 16)]
)
def test_default_fit(race, count, dims, who):
    """OneClassSVM is given the width, ν and tolerance that QKSVDD chose. It solves once, where
    QKSVDD also chooses them, retrains and calibrates."""
    train, model = rows(count, dims, "float64"), fl.QKSVDD()
    if who != "flawline":
        tolerance = model._options(count, None).tolerance
        model.fit(train)
        model = OneClassSVM(gamma=model.gamma_, nu=1 / (model.C_ * count), tol=tolerance)
    race(f"default fit {count} x {dims}", who, lambda: model.fit(train), rounds=1)
    assert model.predict(np.full((1, dims), 10.0)) == -1


@pytest.mark.parametrize("who", ["flawline", "Nystroem with SGD"])
@pytest.mark.parametrize(("count", "dims"), [(100_000, 4), (300_000, 16)])
def test_large_fit(race, figure, count, dims, who):
    """Not like with like: the peer approximates a wider kernel, and does not calibrate."""
    train, model = rows(count, dims, "float64"), fl.QKSVDD()
    if who != "flawline":
        features = Nystroem(n_components=500, random_state=0)
        model = make_pipeline(features, SGDOneClassSVM(nu=0.01, random_state=0))
    race(f"large fit {count} x {dims}", who, lambda: model.fit(train), 2, rounds=3)
    good = model.decision_function(rows(20_000, dims, "float64", seed=1))
    bad = model.decision_function(2 * rows(20_000, dims, "float64", seed=2))
    auroc = roc_auc_score(np.repeat([1, 0], 20_000), np.concatenate([good, bad]))
    rejected = (good < 0).mean()
    figure(f"large fit {count} x {dims}, {who}: AUROC {auroc:.4f}, {rejected:.2%} rejected")
    assert who != "flawline" or 0.007 < rejected < 0.013
