"""The paper's equations in plain float64 NumPy, with a general QP solver."""

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import cdist


def kernel(a, b, sigma):
    return np.exp(-cdist(a, b, "sqeuclidean") / (2 * sigma**2))


def solve_qp(quadratic, linear, upper):
    """Minimises a'Qa / 2 + p'a on the capped simplex."""
    count, scale = len(linear), 100 / np.abs(quadratic).mean()
    solved = minimize(
        lambda a: scale * (a @ quadratic @ a / 2 + linear @ a),
        np.full(count, 1 / count),
        jac=lambda a: scale * (quadratic @ a + linear),
        bounds=[(0, upper)] * count,
        constraints={"type": "eq", "fun": lambda a: a.sum() - 1, "jac": np.ones_like},
        method="SLSQP",
        options={"ftol": 1e-13, "maxiter": 2000},
    )
    return solved.x, (solved.x > 1e-7) & (solved.x < upper - 1e-7)


def quasiconformal(train, test, sigma, upper, form):
    """The weights, and the decision values of `test`."""
    gram = kernel(train, train, sigma)
    _, unbounded = solve_qp(gram, -0.5 * np.diag(gram), upper)
    anchors = train[unbounded]
    tau_squared = np.sort(2 - 2 * kernel(anchors, anchors, sigma), axis=1)[:, 1:4].mean(axis=1)

    def magnification(x):
        return np.exp(-(2 - 2 * kernel(x, anchors, sigma)) / tau_squared).sum(axis=1)

    def warped(a, b):
        return np.outer(magnification(a), magnification(b)) * kernel(a, b, sigma)

    gram = warped(train, train)
    linear = np.zeros(len(train)) if form == "origin" else -0.5 * np.diag(gram)
    alpha, unbounded = solve_qp(gram, linear, upper)

    def score(x):
        if form == "origin":
            return np.log(warped(x, train) @ alpha)
        return -(magnification(x) ** 2 - 2 * warped(x, train) @ alpha + alpha @ gram @ alpha)

    return alpha, score(test) - score(train[unbounded]).mean()
