import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist

from imrc.datasets import DRIFTS, noisy_digits, rotated_digits, synthetic_stream


def images_of(stream):
    return {row.round(6).tobytes() for row in stream.X}


def test_no_test_image_is_trained_on():
    train, test = rotated_digits(n_tasks=5, n=1000, n_test=500, degrees=0)
    assert len(images_of(train)) > 1100
    assert not images_of(train) & images_of(test)


def test_a_task_is_turned_by_its_multiple_of_the_angle():
    still, _ = rotated_digits(n_tasks=3, degrees=0)
    turned, _ = rotated_digits(n_tasks=3, degrees=90)
    for j in range(3):
        expected = np.rot90(still.X[still.task == j].reshape(-1, 8, 8), j, axes=(1, 2))
        assert_allclose(turned.X[turned.task == j], expected.reshape(-1, 64), rtol=0, atol=1e-9)


def test_binary_labels_split_the_digits_at_five():
    assert_array_equal(
        rotated_digits(n_tasks=4)[0].y, rotated_digits(n_tasks=4, binary=False)[0].y >= 5
    )


def test_noise_rises_evenly():
    _, test = noisy_digits(n_tasks=5, max_noise=0.4)
    replaced = test.X * 16 % 1 != 0
    shares = [replaced[test.task == j].mean() for j in range(5)]
    assert_allclose(shares, [0, 0.1, 0.2, 0.3, 0.4], rtol=0, atol=0.015)


def test_digits_say_how_to_get_scikit_learn(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.datasets", None)
    with pytest.raises(ImportError, match=r"imrc-learn\[sklearn\]"):
        rotated_digits()


@pytest.mark.parametrize("drift", DRIFTS)
def test_exact_bayes_error_is_the_true_error_of_the_bayes_rule(drift):
    stream = synthetic_stream(drift, seed=3)
    for j in (0, 7, 41):
        means, log_priors = stream.means[j], np.log(stream.priors[j])

        def bayes_rule(X, means=means, log_priors=log_priors):
            return np.argmax(log_priors - ((X[:, None] - means) ** 2).sum(axis=2) / 2, axis=1)

        assert_allclose(stream.true_error(bayes_rule, j), stream.bayes_error(j), rtol=0, atol=0.005)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("drift", DRIFTS)
def test_rows_follow_the_stated_distribution(drift, n_classes):
    stream = synthetic_stream(drift, n_tasks=12, n=5000, n_classes=n_classes, separation=3)
    X, y = stream.X[stream.task == 11], stream.y[stream.task == 11]
    assert_allclose(np.bincount(y) / 5000, stream.priors[11], rtol=0, atol=0.03)
    means = [X[y == c].mean(axis=0) for c in range(n_classes)]
    assert_allclose(means, stream.means[11], rtol=0, atol=0.2)
    assert_allclose(pdist(stream.means[11]), 3, rtol=1e-9, atol=0)


def test_more_classes_have_a_higher_bayes_error_within_the_union_bound():
    two, four = (synthetic_stream(n_classes=c).bayes_error(0) for c in (2, 4))
    assert two + 0.05 < four < 3 * two


def test_each_drift_changes_what_it_says():
    def changes(drift):
        return np.abs(np.diff(synthetic_stream(drift).means, axis=0)).max(axis=1) > 1e-12

    assert not changes("none").any()
    assert not changes("priors").any()
    assert changes("gradual").all()
    assert_array_equal(np.flatnonzero(changes("abrupt").any(axis=1)), [29])
    assert_array_equal(np.flatnonzero(changes("recurring").any(axis=1)), [9, 19, 29, 39, 49])
    assert_array_equal(np.flatnonzero(changes("sparse").any(axis=0)), [0, 1])
    abrupt = synthetic_stream("abrupt").means
    assert_array_equal(abrupt[30], abrupt[29][::-1])
    assert np.ptp(synthetic_stream("priors").priors[:, 0]) > 0.7


def test_a_seed_fixes_the_stream_and_fresh_rows_are_fresh():
    stream = synthetic_stream(seed=1)
    assert_array_equal(stream.X, synthetic_stream(seed=1).X)
    assert_array_equal(stream.means, synthetic_stream(seed=1, n=50).means)
    assert not np.isin(stream.sample(0, 10, seed=1)[0], stream.X).any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: synthetic_stream("sudden"), "drift must be 'none' or"),
        (lambda: synthetic_stream(n_classes=6), "n_features must be an integer of at least 12"),
        (lambda: synthetic_stream(separation=0), "separation"),
        (lambda: synthetic_stream().bayes_error(60), "below 60"),
        (lambda: synthetic_stream().true_error(lambda X: X, 0), "one class per row"),
        (lambda: rotated_digits(n=2000), "at most 1198"),
        (lambda: noisy_digits(max_noise=2), "max_noise"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
