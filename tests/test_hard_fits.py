"""Cases on which other solvers fail."""

import multiprocessing
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import flawline as fl

pytestmark = [
    pytest.mark.parametrize("kind", [fl.SVDD, fl.QKSVDD]),
    pytest.mark.filterwarnings("error", "ignore:a false-alarm rate", "ignore:nothing can be held"),
]
ROWS = np.random.default_rng(0).normal(size=(400, 4))
FAR = np.full((1, 4), 25.0)


@pytest.mark.parametrize("rate", [None, 0.01])
@pytest.mark.parametrize("nu", [1e-6, 1])
def test_extreme_nu(kind, nu, rate):
    detector = kind(nu=nu, false_alarm_rate=rate).fit(ROWS)
    assert detector.predict(FAR) == -1 and detector.dual_coef_.sum() == pytest.approx(1)
    if nu == 1 and rate is None:
        np.testing.assert_allclose(detector.dual_coef_, 1 / 400)
    else:
        assert (detector.predict(ROWS) == 1).mean() > 0.97


@pytest.mark.parametrize("count", [1, 2, 200])
@pytest.mark.parametrize("value", [0, 7.5])
def test_identical_rows(kind, count, value):
    rows = np.full((count, 4), value, float)
    assert kind().fit(rows).predict([rows[0], rows[0] + 0.1]).tolist() == [1, -1]


def test_many_duplicates(kind):
    rows = np.vstack([np.repeat(ROWS[:3], 300, axis=0), ROWS])
    detector = kind().fit(rows)
    assert (detector.predict(ROWS[:3]) == 1).all() and detector.predict(FAR) == -1
    assert (detector.predict(-ROWS) == 1).mean() > 0.9


def test_a_constant_column_changes_nothing(kind):
    padded = np.pad(ROWS, ((0, 0), (0, 1)), constant_values=1e9)
    expected = kind().fit(ROWS).decision_function(ROWS)
    np.testing.assert_allclose(kind().fit(padded).decision_function(padded), expected, atol=1e-3)


@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_values_that_are_not_finite(kind, value, name):
    rows = ROWS.copy()
    rows[123, 2] = value
    for detector in (kind(), kind(sigma=1.0), kind(gamma="scale")):
        with pytest.raises(ValueError, match=name):
            detector.fit(rows)
    with pytest.raises(ValueError, match=f"{name} in row 123, column 2"):
        kind().fit(ROWS).predict(rows)


def test_c_below_one_over_n(kind):
    with pytest.raises(ValueError, match="at least 1/N"):
        kind(C=0.002).fit(ROWS)


def fitted_scores(kind):
    return kind(n_jobs=3).fit(np.tile(ROWS, 30)).score_samples(np.tile(ROWS, 30) + 0.1)


def test_eight_fits_at_once(kind):
    with ThreadPoolExecutor(8) as pool:
        for scores in pool.map(fitted_scores, [kind] * 8):
            np.testing.assert_array_equal(scores, fitted_scores(kind))


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fit_after_fork(kind):
    expected = fitted_scores(kind)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(fitted_scores, [kind]).get(60), expected)


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_ctrl_c_ends_a_long_fit(kind):
    script = f"""
import signal, numpy, flawline
signal.signal(signal.SIGINT, signal.default_int_handler)
rows = numpy.random.default_rng(0).normal(size=(600_000, 8))
detector = flawline.{kind.__name__}(0.3, nu=0.5, false_alarm_rate=None)
print(flush=True)
try:
    detector.fit(rows)
except KeyboardInterrupt:
    print("interrupted")
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as child:
        try:
            child.stdout.readline()
            time.sleep(1)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=20)[0].strip() == b"interrupted"
        finally:
            child.kill()
