"""How often `flawline trend` reports something, on simulated counts with and without a cause."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from flawline.trend.associations import associations
from flawline.trend.charts import control_charts
from flawline.trend.history import History, Part
from flawline.trend.parameters import Parameters
from flawline.trend.positions import recurring_positions

LINES, SIZE = 200, (4000, 3000)


def line(rng, count, effect):
    """Ten parameters. One deviation of the first multiplies the bubbles by `effect`."""
    values, parts = rng.normal(size=(10, count)), []
    for cause in values[0]:
        means = {"bubble": 2 * effect**cause, "scratch": 0.3, "speck": rng.gamma(4, 8)}
        found = {kind: rng.uniform(0, SIZE, (rng.poisson(mean), 2)) for kind, mean in means.items()}
        counts = {kind: len(points) for kind, points in found.items() if len(points)}
        parts.append(Part("", Path(), "", SIZE, 12, counts, {k: found[k] for k in counts}, ""))
    return History(parts, []), Parameters(list(range(count)), dict(enumerate(values)), {}, [])


@pytest.mark.parametrize(("count", "effect"), [(20, 1), (100, 1), (100, 1.5)])
def test_findings(figure, count, effect):
    rng, seen = np.random.default_rng(count), Counter()
    for _ in range(LINES):
        history, parameters = line(rng, count, effect)
        charts = control_charts(history)
        causes = [one.parameter for one in associations(history, parameters) if one.significant]
        seen["out of control"] += any(chart.out_of_control for chart in charts)
        seen["shift"] += any(chart.shift for chart in charts)
        seen["position"] += bool(recurring_positions(history))
        seen["the first parameter"] += 0 in causes
        seen["another"] += any(causes)
    figure(f"of {LINES} lines of {count} parts, effect {effect}: {dict(seen)}")
    assert seen["another"] <= 0.025 * LINES
