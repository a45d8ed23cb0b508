"""Fits one SVDD or QK-SVDD at a given width: equations 1 to 16 of the paper."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .. import _core

NEIGHBOURS = 3  # M in equation 15
# Below this share of its largest value, D is raised for retraining: a sample with D near zero
# takes all the weight, and leaves the others too little for floating point to resolve.
MAGNIFICATION_FLOOR = 1e-9
# Rounding must not reject the samples that lie on the sphere.
SPHERE_MARGIN = 1e-6


@dataclass(frozen=True)
class Options:
    form: str = "origin"  # or "svdd", "equation16"
    tolerance: float = 1e-3
    max_steps: int = 0
    cache_bytes: int = 200 << 20
    shrinking: bool = True
    threads: int = 0
    max_vectors: int | None = None
    progress: Callable[[int, float], None] | None = None


@dataclass
class Sphere:
    """A fitted detector. Scores are the core's: higher is more normal."""

    fields: dict[str, Any]  # for _core.Detector; the threshold is the sphere itself
    members: np.ndarray  # the training rows behind fields["vectors"]
    alpha: np.ndarray  # the final weight of every training row
    plain_alpha: np.ndarray  # the same before retraining
    steps: int
    stop: str
    score_unit: float = 1.0  # makes the scores of different fits comparable
    _detector: _core.Detector | None = field(default=None, repr=False)

    def margins(self, rows: np.ndarray, threads: int = 0) -> np.ndarray:
        """How far each row lies outside the sphere; negative inside."""
        self._detector = self._detector or _core.Detector(self.fields)
        return (self.fields["threshold"] - self._detector.score(rows, threads)) / self.score_unit


def distinct(rows: np.ndarray, among: np.ndarray) -> np.ndarray:
    """The first of each set of equal rows."""
    first = {rows[index].tobytes(): index for index in among[::-1].tolist()}
    return np.sort(np.fromiter(first.values(), np.intp, len(first)))


def _surface(solved: dict[str, Any]) -> float:
    """ρ, less what the solver left open, so that the samples on the sphere count as inside it."""
    return solved["rho"] - min(solved["gap"], abs(solved["rho"]) / 2)


class SphereFitter:
    """Fits spheres to subsets of `rows`, which are prepared once."""

    def __init__(
        self,
        rows: np.ndarray,
        gamma: float,
        options: Options,
        feature_scales: np.ndarray | None = None,
    ) -> None:
        self.rows, self.gamma, self.options = rows, gamma, options
        self._samples = _core.Samples(rows, gamma, options.threads, feature_scales)
        self._kernel: dict[str, Any] = {"gamma": gamma}
        if feature_scales is not None:
            self._kernel["feature_scales"] = feature_scales

    def fit(self, upper: np.ndarray, start: Sphere | None = None) -> Sphere:
        """`upper` bounds each weight; zero leaves a row out."""
        plain = self._solve(upper, None if start is None else start.plain_alpha)
        full_alpha, most = plain["alpha"], self.options.max_vectors
        if most is not None:
            upper = self._reduced_bounds(plain["alpha"], upper, most)
            plain = self._solve(upper, plain["alpha"])
        alpha = plain["alpha"]
        support = np.flatnonzero(alpha)
        fields = {
            "form": "svdd",
            **self._kernel,
            "vectors": self.rows[support],
            "plain_weights": alpha[support],
            "threshold": np.log(_surface(plain)) - SPHERE_MARGIN,
        }
        sphere = Sphere(fields, support, alpha, full_alpha, plain["steps"], plain["stop"])
        return sphere if self.options.form == "svdd" else self._retrain(sphere, upper, start)

    def _retrain(self, plain: Sphere, upper: np.ndarray, start: Sphere | None) -> Sphere:
        anchors, tau_squared = self._anchors(plain.alpha, upper)
        origin = self.options.form == "origin"
        log_d, support = np.zeros(len(upper)), plain.alpha > 0
        log_d[support] = self._log_magnification(support, anchors, tau_squared)
        if origin and self._hardly_magnifies(plain, upper, log_d[support].max(), tau_squared):
            upper, start = np.where(support, upper, 0), None
        else:
            others = (upper > 0) & ~support
            log_d[others] = self._log_magnification(others, anchors, tau_squared)
        largest = log_d[upper > 0].max()
        scales = np.clip(np.exp(np.minimum(log_d - largest, 0)), MAGNIFICATION_FLOOR, 1)
        unit = float(np.exp(2 * largest))
        solved = self._solve(
            upper, (start or plain).alpha, scales, None if origin else -0.5 * scales**2
        )
        alpha = solved["alpha"]
        members = np.concatenate(
            [anchors, np.setdiff1d(np.flatnonzero(alpha + plain.alpha), anchors)]
        )
        rho = _surface(solved) * unit
        fields = {
            "form": self.options.form,
            **self._kernel,
            "vectors": self.rows[members],
            "plain_weights": plain.alpha[members],
            "retrained_weights": (alpha * scales)[members] * np.exp(largest),
            "tau_squared": tau_squared,
            "threshold": np.log(rho) - SPHERE_MARGIN if origin else 2 * rho - SPHERE_MARGIN * unit,
        }
        stop = solved["stop"] if plain.stop == "converged" else plain.stop
        steps = plain.steps + solved["steps"]
        return Sphere(fields, members, alpha, plain.plain_alpha, steps, stop, 1 if origin else unit)

    def _anchors(self, alpha: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The unbounded support vectors, with the τ² of equation 15.

        Duplicates count once, or τ would be zero. With under two unbounded ones, all support
        vectors serve; with under two of those, D is 1.
        """
        for candidates in ((alpha > 0) & (alpha < upper), alpha > 0):
            anchors = distinct(self.rows, np.flatnonzero(candidates))
            if len(anchors) >= 2:
                count = min(NEIGHBOURS + 1, len(anchors))
                squared = self._nearest(anchors, anchors, count)[:, 1:]
                tau_squared = -2 * np.expm1(-self.gamma * squared).mean(axis=1)
                return anchors, np.maximum(tau_squared, 1e-12)
        return np.empty(0, np.intp), np.empty(0)

    def _hardly_magnifies(
        self, plain: Sphere, upper: np.ndarray, largest_log_d: float, tau_squared: np.ndarray
    ) -> bool:
        """Whether D is so even that it moves no row by more than the solver's tolerance.

        That is usual with thousands of anchors, and only the support vectors then need retraining.
        D is nowhere less than it is far from all anchors, and it enters a gradient twice.
        """
        rho = np.exp(plain.fields["threshold"])
        allowed = self.options.tolerance * min(upper[upper > 0].mean() / rho, 1)
        least = np.exp(-2 / tau_squared).sum()
        return bool(least > 0 and 2 * (largest_log_d - np.log(least)) <= allowed)

    def _log_magnification(
        self, chosen: np.ndarray, anchors: np.ndarray, tau_squared: np.ndarray
    ) -> np.ndarray:
        if not len(anchors) or not chosen.any():
            return np.zeros(chosen.sum())
        fields = {
            "form": "magnification",
            **self._kernel,
            "vectors": self.rows[anchors],
            "tau_squared": tau_squared,
            "threshold": 0,
        }
        detector, threads = _core.Detector(fields), self.options.threads
        if 2 * chosen.sum() > len(chosen):  # it saves a copy of nearly all the rows
            return detector.score(self.rows, threads)[chosen]
        return detector.score(self.rows[chosen], threads)

    def _reduced_bounds(self, alpha: np.ndarray, upper: np.ndarray, most: int) -> np.ndarray:
        """Keeps `most` rows that spread over the sphere's surface, to be enclosed alone."""
        candidates = np.flatnonzero(alpha)
        if len(candidates) <= most:
            return np.where(alpha > 0, upper, 0)
        on_surface = candidates[alpha[candidates] < upper[candidates]]
        if len(on_surface):
            candidates = on_surface
        chosen = [int(candidates[np.argmax(alpha[candidates])])]
        distance = np.full(len(candidates), np.inf)
        for _ in range(min(most, len(candidates)) - 1):
            latest = self._nearest(candidates, np.array(chosen[-1:]), 1)[:, 0]
            distance = np.minimum(distance, latest)
            chosen.append(int(candidates[np.argmax(distance)]))
        bounds = np.zeros(len(upper))
        bounds[chosen] = 2  # never reached, so that none counts as bounded
        return bounds

    def _nearest(self, queries: np.ndarray, references: np.ndarray, count: int) -> np.ndarray:
        threads = self.options.threads
        return self._samples.nearest(queries, references, count, threads)[0]

    def _solve(
        self,
        upper: np.ndarray,
        start: np.ndarray | None,
        scales: np.ndarray | None = None,
        linear: np.ndarray | None = None,
    ) -> dict[str, Any]:
        options, count = self.options, len(upper)
        solved = self._samples.solve(
            scales=np.ones(count) if scales is None else scales,
            linear=np.zeros(count) if linear is None else linear,
            upper=upper,
            start=np.empty(0) if start is None else start,
            tolerance=options.tolerance,
            max_steps=options.max_steps,
            cache_bytes=options.cache_bytes,
            shrinking=options.shrinking,
            threads=options.threads,
            progress=options.progress,
        )
        if solved["stop"] != "converged":
            from sklearn.exceptions import ConvergenceWarning

            message = f"the solver stopped early ({solved['stop']}) after {solved['steps']} steps"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return solved
