"""How often copies are missed, and new rows lost, where rows may be equal by chance."""

import numpy as np
import pytest

from imrc._files.overlap import Keyed, overlap

TRIALS = 40


def rows(rng, kinds, size, groups):
    """`size` rows in each group, of so many kinds, the first of which are the commoner."""
    group = np.repeat(np.arange(groups), size)
    return np.stack([group, (kinds * rng.random(len(group)) ** 2).astype(int)])


@pytest.mark.parametrize("kinds", [4, 24, 500, 10**12])
@pytest.mark.parametrize(("size", "groups"), [(100, 1), (30, 3), (3, 30)])
class TestLateRows:
    def test_alone_they_are_kept(self, kinds, size, groups):
        rng, lost = np.random.default_rng(0), 0
        for late in np.resize([1, size // 3, size, 2 * size], TRIALS):
            held, sent = rows(rng, kinds, size, groups), rows(rng, kinds, late, groups)
            lost += overlap(Keyed(*held), Keyed(*sent)).copies.any()
        assert lost <= 0.1 * TRIALS

    def test_beside_all_the_old_ones_only_they_are_new(self, kinds, size, groups):
        rng = np.random.default_rng(1)
        for late in np.resize([0, 1, size // 3], TRIALS):
            held = rows(rng, kinds, size, groups)
            sent = rng.permutation(np.hstack([held, rows(rng, kinds, late, groups)]), axis=1)
            assert overlap(Keyed(*held), Keyed(*sent)).copies.sum() == size * groups
