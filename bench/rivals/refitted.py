"""Majority, Own, Pooled and Trees: scikit-learn models, refitted for each task on weighted rows."""

import math
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression

from .base import Rival


class Refitted(Rival):
    """Weights a row by 2^(−its distance in tasks / half_life); a half-life of 0 keeps one task."""

    def __init__(self, estimator: Any, half_life: float, n_classes: int) -> None:
        super().__init__(n_classes)
        self.estimator = estimator
        self.half_life = half_life

    def start(self, n_features: int) -> None:
        self.X, self.y = np.empty((0, n_features)), np.empty(0, dtype=int)
        self.position = np.empty(0, dtype=int)
        self.fitted_weights, self.model = np.empty(0), clone(self.estimator)

    def learn(self, X: np.ndarray, y: np.ndarray) -> None:
        self.X, self.y = np.vstack([self.X, X]), np.append(self.y, y)
        self.position = np.append(self.position, np.full(len(y), len(self.tasks_)))

    def probabilities(self, X: np.ndarray, position: int) -> np.ndarray:
        distance = np.abs(self.position - position)
        weights = 0.5 ** (distance / self.half_life) if self.half_life else 1.0 * (distance == 0)
        used = weights > 0
        classes = np.unique(self.y[used])
        proba = np.zeros((len(X), len(self.classes_)))
        if len(classes) == 1:
            proba[:, classes] = 1
            return proba
        if not np.array_equal(weights, self.fitted_weights):
            self.model.fit(self.X[used], self.y[used], sample_weight=weights[used])
            self.fitted_weights = weights
        proba[:, classes] = self.model.predict_proba(X)
        return proba


def majority(n_classes: int, seed: int = 0) -> Rival:
    return Refitted(DummyClassifier(), math.inf, n_classes)


def own(n_classes: int, seed: int = 0) -> Rival:
    return Refitted(LogisticRegression(max_iter=1000), 0, n_classes)


def pooled(n_classes: int, seed: int = 0) -> Rival:
    return Refitted(LogisticRegression(max_iter=1000), math.inf, n_classes)


def trees(n_classes: int, seed: int = 0) -> Rival:
    return Refitted(ExtraTreesClassifier(100, random_state=seed), 3, n_classes)
