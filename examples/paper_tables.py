"""Reruns the experiments behind tables 1 to 6 of the QK-SVDD paper. Needs the bench extra.

Each of ten runs trains on 100 good cells with C = 0.4, and narrows the kernel to the rejection rate
r. The balanced test set has 100 good and 100 defective cells; the imbalanced one has 900 and 100.
"""

import time

import numpy as np
from cells import simulated_cells, solar_cells
from sklearn.metrics import roc_auc_score

import flawline as fl

METHODS = {
    "SVDD": lambda sigma: fl.SVDD(sigma, 0.4, None),
    "equation 16": lambda sigma: fl.QKSVDD(sigma, 0.4, None, form="equation16"),
    "default form": lambda sigma: fl.QKSVDD(sigma, 0.4, None),
}


def one_run(good, defective, rate, seed):
    rng = np.random.default_rng(seed)
    good, defective = rng.permutation(good)[:1000], rng.permutation(defective)[:100]
    train, test = good[:100], np.vstack([good[100:], defective])
    sigma = fl.SVDD(C=0.4, rejection_rate=rate, false_alarm_rate=None).fit(train).sigma_
    for make in METHODS.values():
        start = time.perf_counter()
        detector = make(sigma).fit(train)
        fitted = time.perf_counter()
        scores = detector.decision_function(test)
        times = 1e3 * (fitted - start), 1e6 * (time.perf_counter() - fitted) / len(test)
        few, many, accepted = (
            (scores[:100] < 0).mean(),
            (scores[:900] < 0).mean(),
            (scores[900:] >= 0).mean(),
        )
        errors = 100 * np.array([few, (few + accepted) / 2, many, (many + accepted) / 2, accepted])
        yield *errors, roc_auc_score(np.arange(1000) >= 900, -scores), *times


for name, cells in (("simulated TFT", simulated_cells(1706, 182)), ("elpv, real", solar_cells())):
    print(f"\n{name}\n")
    print("| r | Method | TRR of 100 | ER | TRR of 900 | BL | OAR | AUROC | Fit, ms | Score, µs |")
    print("|---" * 10 + "|")
    for rate in (0.01, 0.05, 0.1):
        means = np.mean([list(one_run(*cells, rate, seed)) for seed in range(10)], axis=0)
        for method, (*errors, auroc, fit, score) in zip(METHODS, means, strict=True):
            shares = " | ".join(f"{error:.1f}" for error in errors)
            print(f"| {rate} | {method} | {shares} | {auroc:.3f} | {fit:.1f} | {score:.1f} |")
