"""The first paper's leads on features: DCT and kernel PCA before QK-SVDD, on simulated cells."""

import numpy as np
from cells import simulated_cells
from scipy.fft import dctn
from sklearn.decomposition import KernelPCA
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import flawline as fl


def low_frequencies(rows):
    spectra = dctn(rows.reshape(-1, 30, 30).astype(float), axes=(1, 2), norm="ortho")
    return spectra[:, :8, :8].reshape(len(rows), -1)


good, defective = simulated_cells(800, 100)
train, test = good[:600], np.vstack([good[600:], defective])
is_defective = np.arange(len(test)) >= 200
pipelines = {
    "raw pixels": fl.QKSVDD(),
    "DCT": make_pipeline(FunctionTransformer(low_frequencies), StandardScaler(), fl.QKSVDD()),
    "kernel PCA": make_pipeline(
        KernelPCA(30, kernel="rbf", gamma=1 / (900 * train.var()), random_state=0),
        StandardScaler(),
        fl.QKSVDD(),
    ),
    "raw pixels, 25 vectors": fl.QKSVDD(max_support_vectors=25),
}
for name, pipeline in pipelines.items():
    scores = pipeline.fit(train).decision_function(test)
    print(f"{name:24} AUROC {roc_auc_score(is_defective, -scores):.3f}")
