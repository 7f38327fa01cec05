"""One level: a linear SVM whose scores become probabilities (second paper, 2.2, 3.2)."""

import warnings
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit, softmax

from sst_napari.arrays import Array

Calibration = Literal["logistic", "softmax"]
ABSENT = -1e4
"""The score of a class that training never saw."""


@dataclass(frozen=True)
class Level:
    """A linear classifier of superpixels."""

    weights: Array
    """(features + 1, classes); the last row is the intercept."""
    logistic: Array
    """(2, classes): each class's slope and offset from score to log-odds."""

    def scores(self, features: Array) -> Array:
        """Compute each row's score for each class."""
        return np.asarray(features @ self.weights[:-1] + self.weights[-1])

    def probabilities(self, features: Array, calibration: Calibration, temperature: float) -> Array:
        """Compute each row's probability of each class."""
        scores = self.scores(features)
        if calibration == "softmax":
            return np.asarray(
                softmax(np.where(scores > ABSENT, scores / temperature, -np.inf), axis=1)
            )
        chances = (expit(scores * self.logistic[0] + self.logistic[1]) + 1e-12) * (scores > ABSENT)
        return np.asarray(chances / chances.sum(axis=1, keepdims=True))


def fit_level(
    features: Array,
    targets: Array,
    weights: Array,
    classes: int,
    penalty: float,
    calibration: Calibration,
) -> Level:
    """Fit one class against the rest, for each class among `targets`."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from sklearn.svm import LinearSVC

    present = np.unique(targets)
    table = np.zeros((features.shape[1] + 1, classes))
    table[-1] = ABSENT
    level = Level(table, np.array([np.ones(classes), np.zeros(classes)]))
    if len(present) == 1:
        table[-1, present] = 1
        return level
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        svm = LinearSVC(C=penalty, dual=True, tol=0.05, max_iter=200, random_state=0)
        svm.fit(features, targets, sample_weight=weights)
    fitted = np.r_[svm.coef_.T, svm.intercept_[None]]
    table[:, present] = np.c_[-fitted, fitted] if len(present) == 2 else fitted
    if calibration == "logistic":
        scores = level.scores(features)
        for label in present:
            line = LogisticRegression().fit(scores[:, [label]], targets == label, weights)
            level.logistic[:, label] = line.coef_[0, 0], line.intercept_[0]
    return level


@dataclass(frozen=True)
class Reduction:
    """Standardising, then the leading principal components, partly whitened."""

    mean: Array
    basis: Array

    def __call__(self, features: Array) -> Array:
        return np.asarray((features.astype(np.float32) - self.mean) @ self.basis)


def fit_reduction(features: Array, components: int, rows: int = 8000) -> Reduction:
    """Fit a reduction to at most `rows` of the features, which need no labels."""
    from sklearn.utils.extmath import randomized_svd

    sample = features[:: len(features) // rows + 1].astype(np.float32)
    mean, spread = sample.mean(axis=0), sample.std(axis=0) + 1e-3
    count = min(components, *sample.shape)
    _, singular, axes = randomized_svd((sample - mean) / spread, count, n_iter=2, random_state=0)
    singular = singular / np.sqrt(len(sample)) + 1e-3
    # Each component's spread becomes the root of what it was, and a row's length about 1.
    basis = axes.T / spread[:, None] / np.sqrt(singular * singular.sum())
    return Reduction(mean, basis.astype(np.float32))
