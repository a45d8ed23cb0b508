"""SVDD and QK-SVDD as scikit-learn estimators."""

import json
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_is_fitted, validate_data
from tqdm import tqdm

from .. import _core
from ..fields import group, nested
from .calibration import Allowances, Survey, auto_width_allowances, calibrate
from .copies import find_families, one_of_each
from .neighbours import Neighbours, sample
from .parameters import check_parameters, checked_weights
from .scaling import feature_scales
from .sphere import Options, Sphere, SphereFitter
from .strays import find_far_groups
from .width import MAX_REFERENCES, neighbour_gamma, search_gamma

_DTYPES = [np.float64, np.float32, np.uint8]
_AUTO_NU = 0.1
_AUTO_MAX_OUTSIDE = 2000  # each sample outside is a support vector, and costs scoring time
_PAPER_C = 0.4
# A calibrated threshold does not rest on the sphere's exact place, and the last digits of a narrow
# kernel in few dimensions cost ten times the rest. A wide kernel needs them to tell gross outliers.
# With many rows those digits only add support vectors, so the slack grows with their number.
_LEAST_SLACK, _MOST_SLACK, _ROWS_PER_SLACK = 20, 100, 500


class SVDD(OutlierMixin, BaseEstimator):
    """Support vector data description: learns from good samples, and flags what is unlike them.

    It encloses the samples in a sphere in the space of a Gaussian kernel. By default it chooses
    the kernel's width, and sets its threshold so that 1% of fresh good samples are rejected.
    Features need no scaling, and a few defects among the training samples do no harm.

    Parameters
    ----------
    sigma : float or "auto"
        The width in K(x, y) = exp(-|x - y|² / (2 sigma²)). "auto" evens out float features of
        unlike spread, then takes the width from the distances between neighbours. Give at most
        one of `sigma`, `gamma` and `rejection_rate`; with any of them, features are not scaled.
    C : float or "auto"
        The largest weight of one sample, at least 1/N for N samples. At most 1/C samples lie
        outside the sphere. "auto" allows a tenth of them, and never more than 2,000.
    false_alarm_rate : float or None, default 0.01
        The share of fresh good samples to reject, up to 0.5. It is measured on samples that were
        held out of the fit. None makes the sphere itself the threshold, as in OneClassSVM, and
        then learns every training sample as good.
    gamma : float, "scale", "auto" or None
        The width as OneClassSVM takes it: gamma = 1 / (2 sigma²).
    nu : float or None
        OneClassSVM's name for 1 / (C N), in place of `C`. It is not a false-alarm rate.
    rejection_rate : float or None
        Narrows the kernel until this share of the samples are support vectors. This is the
        paper's search for the width, and C then defaults to the paper's 0.4.
    max_support_vectors : int or None
        Keeps at most this many, which makes scoring faster and somewhat less accurate.
    tol : float, default 0.001
        The solver's tolerance, as in OneClassSVM. With the automatic width and a false-alarm
        rate it is multiplied by 20 to 100, since that threshold needs no exact sphere.
    max_iter : int, default -1
        The most steps for each run of the solver; -1 leaves it to the solver.
    cache_size : float, default 200
        Megabytes for kernel values.
    shrinking : bool, default True
        Lets the solver skip samples that are settled.
    n_jobs : int or None
        The most threads to use. None and -1 mean flawline.get_threads().
    verbose : bool
        Shows the solver's progress.

    Attributes
    ----------
    support_, support_vectors_ : the indices and the rows of the support vectors.
    dual_coef_ : their weights, which sum to 1, in an array of one row.
    feature_scales_ : what each feature is multiplied by. Always pass raw features.
    sigma_, gamma_ : the width that was used, for the scaled features.
    C_ : the C that was used.
    offset_ : the threshold: decision_function is score_samples less this.
    n_iter_ : the solver's steps.
    stop_reason_ : "converged", "step_limit" or "stalled".
    n_features_in_, feature_names_in_ : as elsewhere in scikit-learn.

    Examples
    --------
    >>> import numpy as np, flawline as fl
    >>> good = np.random.default_rng(0).normal(size=(1000, 3))
    >>> fl.SVDD().fit(good).predict([[0, 0, 0], [9, 0, 0]])
    array([ 1, -1])
    """

    def __init__(
        self,
        sigma: float | str = "auto",
        C: float | str = "auto",
        false_alarm_rate: float | None = 0.01,
        *,
        gamma: float | str | None = None,
        nu: float | None = None,
        rejection_rate: float | None = None,
        max_support_vectors: int | None = None,
        tol: float = 1e-3,
        max_iter: int = -1,
        cache_size: float = 200,
        shrinking: bool = True,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.sigma = sigma
        self.C = C
        self.false_alarm_rate = false_alarm_rate
        self.gamma = gamma
        self.nu = nu
        self.rejection_rate = rejection_rate
        self.max_support_vectors = max_support_vectors
        self.tol = tol
        self.max_iter = max_iter
        self.cache_size = cache_size
        self.shrinking = shrinking
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learns from good samples.

        Parameters
        ----------
        X : an array, DataFrame or sparse matrix with one sample in each row.
        y : ignored.
        sample_weight : how much each sample counts; 0 leaves it out.
        groups : a label for each sample. Give samples that depend on one another, such as the
            cells of one image, the same label, or more good samples are rejected than asked.
            Without `groups`, only samples that repeat one another are taken to be dependent.

        Warns if there are too few samples to confirm the false-alarm rate: 1% takes 99.
        """
        check_parameters(self.get_params())
        rows = _dense(self._validated(X, reset=True))
        weights = checked_weights(sample_weight, len(rows))
        groups = None if groups is None else np.asarray(groups)
        if groups is not None and groups.shape != weights.shape:
            raise ValueError(f"groups has shape {groups.shape}, but there are {len(rows)} samples")
        kept = np.flatnonzero(weights)
        if not len(kept):
            raise ValueError("all sample weights are zero: at least one must be positive")
        if len(kept) < len(rows):
            rows, weights = rows[kept], weights[kept]
            groups = None if groups is None else groups[kept]

        penalty = self._choose_penalty(weights)
        with self._progress() as progress:
            options = self._options(len(rows), progress)
            sphere, threshold, note = self._learn(rows, penalty * weights, groups, options)
        if note:
            warnings.warn(note, stacklevel=2)
        fit = {
            "members": kept[sphere.members].astype(float),
            "alpha": sphere.alpha[sphere.members],
            "C": penalty,
            "sphere_threshold": sphere.fields["threshold"],
            "steps": sphere.steps,
            "stop": sphere.stop,
        }
        detector = sphere.fields | {"threshold": threshold}
        return self._adopt(nested("detector", detector) | nested("fit", fit))

    def score_samples(self, X: Any) -> np.ndarray:
        """A score for each row of X, which is higher for a more normal sample."""
        if "_model" not in self.__dict__:
            check_is_fitted(self)
        # scikit-learn's validation would take longer than scoring a small batch.
        ready = (
            type(X) is np.ndarray
            and X.ndim == 2
            and X.size > 0
            and X.shape[1] == self.n_features_in_
            and X.dtype in _DTYPES
            and X.strides[1] == X.itemsize
            and X.flags.aligned
            and "feature_names_in_" not in self.__dict__
        )
        rows, threads = X if ready else self._validated(X, reset=False), self._threads()
        if isinstance(rows, np.ndarray):
            return self._model.score(rows, threads)
        batches = gen_batches(rows.shape[0], max(1, (1 << 22) // rows.shape[1]))
        scores = [self._model.score(_dense(rows[batch]), threads) for batch in batches]
        return np.concatenate(scores)

    def decision_function(self, X: Any) -> np.ndarray:
        """The score of each row of X less the threshold: negative for an outlier."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """For each row of X, 1 if it is good and -1 if it is an outlier."""
        return np.where(self.decision_function(X) >= 0, 1, -1)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a recipe file, which flawline.load and the C library read."""
        check_is_fitted(self)
        about = {
            "type": "detector",
            "parameters": json.dumps(self.get_params(), default=lambda value: value.item()),
            "feature_names": json.dumps(list(getattr(self, "feature_names_in_", []))),
        }
        _core.save_recipe(self._fields | about, path)

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in self.__dict__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in super().__getstate__().items() if key != "_model"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_fields" in state:
            self._adopt(self._fields)

    def _adopt(self, fields: dict[str, Any]) -> Self:
        detector, fit = group(fields, "detector"), group(fields, "fit")
        self._fields = fields
        self._model = _core.Model(fields)
        order = np.argsort(fit["members"])
        order = order[fit["alpha"][order] > 0]
        self.support_ = fit["members"][order].astype(np.intp)
        self.support_vectors_ = detector["vectors"][order]
        self.dual_coef_ = fit["alpha"][order][np.newaxis]
        self.n_features_in_: int = detector["vectors"].shape[1]
        self.gamma_ = float(detector["gamma"])
        self.feature_scales_ = detector.get("feature_scales", np.ones(self.n_features_in_))
        self.sigma_ = (2 * self.gamma_) ** -0.5
        self.C_ = float(fit["C"])
        self.n_iter_ = max(int(fit["steps"]), 1)
        self.stop_reason_ = fit["stop"]
        self.offset_ = self._model.offset
        return self

    def _learn(
        self, rows: np.ndarray, upper: np.ndarray, groups: np.ndarray | None, options: Options
    ) -> tuple[Sphere, float, str]:
        """A sphere, its threshold, and a note for the user or ""."""
        rate, auto_width = self.false_alarm_rate, self._auto_width()
        scales = feature_scales(rows) if auto_width else None
        survey = None if rate is None else _survey(rows, scales, upper, groups, rate, options)
        allowances = Allowances()
        if auto_width:
            typical = _typical(rows, survey)
            gamma = neighbour_gamma(typical, options, scales)
            if options.form != "equation16":  # its margins are not logarithms
                allowances = auto_width_allowances(typical)
        else:
            gamma = self._given_gamma(rows, upper, options)
        fitter = SphereFitter(rows, gamma, options, scales)
        if rate is None or survey is None:
            sphere = fitter.fit(upper)
            return sphere, sphere.fields["threshold"], ""
        return calibrate(fitter, upper, survey, rate, allowances)

    def _validated(self, X: Any, reset: bool) -> Any:
        # The core looks for NaN and infinity as it reads the rows.
        checks = {"dtype": _DTYPES, "order": "C", "ensure_all_finite": False}
        return validate_data(self, X, reset=reset, accept_sparse="csr", **checks)

    def _threads(self) -> int:
        jobs = self.n_jobs or 0
        return jobs if jobs >= 0 else max(_core.get_threads() + 1 + jobs, 1)

    def _form(self) -> str:
        return "svdd"

    def _auto_width(self) -> bool:
        return self.sigma == "auto" and self.gamma is None and self.rejection_rate is None

    def _options(self, count: int, progress: Callable[[int, float], None] | None) -> Options:
        calibrated = self._auto_width() and self.false_alarm_rate
        slack = min(max(count / _ROWS_PER_SLACK, _LEAST_SLACK), _MOST_SLACK)
        return Options(
            form=self._form(),
            tolerance=self.tol * (slack if calibrated else 1),
            max_steps=max(self.max_iter, 0),
            cache_bytes=int(self.cache_size * 2**20),
            shrinking=bool(self.shrinking),
            threads=self._threads(),
            max_vectors=self.max_support_vectors,
            progress=progress,
        )

    @contextmanager
    def _progress(self) -> Iterator[Callable[[int, float], None] | None]:
        if not self.verbose:
            yield None
            return
        with tqdm(desc="solving", unit=" rounds") as bar:

            def show(steps: int, gap_over_goal: float) -> None:
                bar.set_postfix_str(f"{steps} steps, gap {gap_over_goal:.3g} × goal", refresh=False)
                bar.update()

            yield show

    def _choose_penalty(self, weights: np.ndarray) -> float:
        total = float(weights.sum())
        if isinstance(self.C, str):
            if self.nu is None and self.rejection_rate is not None:
                return max(_PAPER_C / float(weights.mean()), 1 / total)
            return 1 / ((self.nu or min(_AUTO_NU, _AUTO_MAX_OUTSIDE / len(weights))) * total)
        if self.nu is not None:
            raise ValueError("give C or nu, not both")
        if self.C * total < 1 - 1e-9:
            raise ValueError(f"C is {self.C}, but must be at least 1/N = {1 / total:g}")
        return self.C

    def _given_gamma(self, rows: np.ndarray, upper: np.ndarray, options: Options) -> float:
        if (self.sigma != "auto") + (self.gamma is not None) + bool(self.rejection_rate) > 1:
            raise ValueError("give only one of sigma, gamma and rejection_rate")
        if self.rejection_rate is not None:
            return search_gamma(rows, upper, self.rejection_rate, options)
        if isinstance(self.gamma, str):
            with np.errstate(invalid="ignore"):  # the core names what is not finite
                variance = float(rows.var(dtype=float)) if self.gamma == "scale" else 1.0
            return 1 / (rows.shape[1] * variance) if variance > 0 else 1.0
        if self.gamma is not None:
            return self.gamma
        return 0.5 / float(self.sigma) / float(self.sigma)


class QKSVDD(SVDD):
    """Quasiconformal-kernel SVDD: learns from good samples, and flags what is unlike them.

    It fits an SVDD, magnifies the space around that boundary by a factor D(x), and fits again.
    The second fit helps most with few samples and a wide kernel. By default it chooses the
    kernel's width, and sets its threshold so that 1% of fresh good samples are rejected.
    Features need no scaling, and a few defects among the training samples do no harm.

    Parameters
    ----------
    sigma : float or "auto"
        The Gaussian kernel's width. "auto" takes it from the distances between neighbours.
    C : float or "auto"
        The largest weight of one sample. At most 1/C samples lie outside the sphere.
    false_alarm_rate : float or None, default 0.01
        The share of fresh good samples to reject. None makes the sphere itself the threshold.
    form : "origin" or "equation16"
        "origin" fits again as a one-class SVM does, and scores log(D(x) Σ αᵢ D(xᵢ) K(x, xᵢ)),
        which falls away from the data. "equation16" is the paper's decision function. It
        accepts gross defects, so use it only to reproduce the paper.
    gamma, nu, rejection_rate : other ways to give `sigma` and `C`.
    max_support_vectors : keeps at most this many, which makes scoring faster.
    tol, max_iter, cache_size, shrinking, n_jobs, verbose : the solver's settings.

    help(flawline.SVDD) describes these in full, and the attributes that `fit` sets.

    Examples
    --------
    >>> import numpy as np, flawline as fl
    >>> good = np.random.default_rng(0).normal(size=(1000, 3))
    >>> fl.QKSVDD().fit(good).predict([[0, 0, 0], [9, 0, 0]])
    array([ 1, -1])
    """

    def __init__(
        self,
        sigma: float | str = "auto",
        C: float | str = "auto",
        false_alarm_rate: float | None = 0.01,
        *,
        form: str = "origin",
        gamma: float | str | None = None,
        nu: float | None = None,
        rejection_rate: float | None = None,
        max_support_vectors: int | None = None,
        tol: float = 1e-3,
        max_iter: int = -1,
        cache_size: float = 200,
        shrinking: bool = True,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            sigma,
            C,
            false_alarm_rate,
            gamma=gamma,
            nu=nu,
            rejection_rate=rejection_rate,
            max_support_vectors=max_support_vectors,
            tol=tol,
            max_iter=max_iter,
            cache_size=cache_size,
            shrinking=shrinking,
            n_jobs=n_jobs,
            verbose=verbose,
        )
        self.form = form

    def log_terms(self, X: Any) -> np.ndarray:
        """For each sample: the logarithms of the plain SVDD's kernel sum, of D(x), and of the
        retrained sum. One pass over the kernel values gives all three."""
        check_is_fitted(self)
        return self._model.detector.log_sums(
            _dense(self._validated(X, reset=False)), self._threads()
        )

    def _form(self) -> str:
        return self.form


def _survey(
    rows: np.ndarray,
    scales: np.ndarray | None,
    upper: np.ndarray,
    groups: np.ndarray | None,
    rate: float,
    options: Options,
) -> Survey:
    neighbours = Neighbours(rows, scales, options.threads)
    families = find_families(neighbours, rate) if groups is None else np.arange(len(rows))
    strays, modes = find_far_groups(neighbours, upper, rate)
    return Survey(families if groups is None else groups, families, strays, modes)


def _typical(rows: np.ndarray, survey: Survey | None) -> np.ndarray:
    """Rows to take the width from: copies would narrow it, and strays widen it."""
    if survey is None:
        return rows
    chosen = np.flatnonzero(~survey.strays)[one_of_each(survey.families[~survey.strays])]
    return rows[chosen[sample(len(chosen), MAX_REFERENCES)]]


def _dense(rows: Any) -> np.ndarray:
    return rows.toarray() if sparse.issparse(rows) else rows


def restore(fields: dict[str, Any]) -> SVDD:
    """The estimator that `save` wrote."""
    kind = SVDD if fields["detector/form"] == "svdd" else QKSVDD
    estimator = kind(**json.loads(fields["parameters"]))._adopt(fields)
    if names := json.loads(fields["feature_names"]):
        estimator.feature_names_in_ = np.array(names, dtype=object)
    return estimator
