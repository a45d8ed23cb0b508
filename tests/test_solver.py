import numpy as np
import pytest

from flawline import _core
from reference import kernel

SIGMA = 1.5


def solve(rows, scales, linear, upper, **options):
    settings = {
        "start": np.empty(0),
        "tolerance": 1e-3,
        "max_steps": 0,
        "cache_bytes": 1 << 26,
        "shrinking": True,
        "threads": 0,
        "progress": None,
    }
    samples = _core.Samples(rows, 0.5 / SIGMA**2)
    return samples.solve(scales=scales, linear=linear, upper=upper, **settings | options)


def problem(seed, count=700):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(count, rng.integers(1, 12)))
    scales = rng.uniform(0.5, 1, count)
    upper = rng.uniform(0, 2, count) / (count * rng.uniform(0.02, 0.6))
    upper[rng.random(count) < 0.1] = 0
    return rows, scales, -0.5 * scales**2 * (seed % 2), upper


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("options", [{}, {"shrinking": False}, {"cache_bytes": 20_000}])
def test_solution_meets_the_kkt_conditions(simd, seed, options):
    rows, scales, linear, upper = problem(seed)
    solved = solve(rows, scales, linear, upper, **options)
    alpha = solved["alpha"]
    gradient = np.outer(scales, scales) * kernel(rows, rows, SIGMA) @ alpha + linear
    assert solved["stop"] == "converged"
    assert alpha.sum() == pytest.approx(1, abs=1e-9)
    assert (alpha >= 0).all() and (alpha <= upper).all()
    gap = gradient[alpha > 0].max() - gradient[alpha < upper].min()
    assert gap < 1e-3 * upper[upper > 0].mean() + 1e-6


def test_warm_start_from_the_solution_takes_almost_no_steps():
    cold = solve(*problem(2))
    warm = solve(*problem(2), start=cold["alpha"])
    assert warm["steps"] <= cold["steps"] / 10


def test_step_limit_is_reported():
    solved = solve(*problem(2), max_steps=5)
    assert (solved["stop"], solved["steps"]) == ("step_limit", 5)


def test_threads_do_not_change_the_solution():
    one, many = (solve(*problem(4, 5000), threads=count)["alpha"] for count in (1, 5))
    np.testing.assert_array_equal(one, many)


@pytest.mark.parametrize("size", [40, 129, 385, 5000])
@pytest.mark.parametrize("count", [1, 13, 32, 33])
def test_nearest_rows_are_exact_among_ties(simd, size, count):
    rows = np.random.default_rng(size).integers(0, 12, (size, 3), np.uint8)
    squared = ((rows[:30, np.newaxis].astype(int) - rows) ** 2).sum(axis=2)
    _, found = _core.Samples(rows, 1.0).nearest(np.arange(30), np.arange(size), count, 0)
    np.testing.assert_array_equal(found, np.argsort(squared, axis=1, kind="stable")[:, :count])


def test_infeasible_bounds_are_refused():
    rows, scales, linear, upper = problem(0)
    with pytest.raises(ValueError, match="must reach 1"):
        solve(rows, scales, linear, upper / upper.sum() / 2)
