"""A Cholesky factor in single precision that can grow, and is held inverted."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._arrays import Indices, Singles
from . import _kernel

BLOCK = 64  # rows that the compiled loop factors at once; they fit the first-level cache
_STRIP = 128  # rows that are multiplied at once: few enough to skip most zeros, enough for BLAS


@dataclass(frozen=True, eq=False)
class InverseFactor:
    """The lower triangular M with M K Mᵀ = I, so that K⁻¹ = Mᵀ M.

    It is held as strips of rows, each only as wide as its last row. So a product skips the zeros,
    and a factor that grows shares all strips but the last with the one that it came from.
    """

    strips: tuple[Singles, ...] = ()

    def __len__(self) -> int:
        return self.strips[-1].shape[1] if self.strips else 0

    def extend(self, rows: Singles, least: float, drops: bool) -> tuple[Self, Indices]:
        """With up to `BLOCK` more `rows` of K, and the positions of those that count.

        A row whose variance, given the earlier ones, is at most `least` is zero in M, or dropped.
        """
        # M gains [−D B M, D], with B = cross · Mᵀ and D the inverse factor of own − B Bᵀ.
        size, strips = len(self), self.strips
        B = self.whiten(rows[:, :size])
        D = _kernel.inverse_factor(rows[:, size:] - B @ B.T, least).astype(np.float32)
        kept = np.flatnonzero(D.diagonal())
        if drops and len(kept) < len(D):
            B, D = B[kept], D[np.ix_(kept, kept)]
        strip = np.concatenate([-D @ self.unwhiten(B), D], axis=1)
        if strips and len(strips[-1]) + len(strip) <= _STRIP:
            strips, strip = strips[:-1], stack(strips[-1], strip)
        return type(self)((*strips, strip)), kept

    def whiten(self, rows: Singles) -> Singles:
        """rows · Mᵀ."""
        out = np.empty(rows.shape, np.float32)
        for strip in self.strips:
            height, stop = strip.shape
            np.matmul(rows[:, :stop], strip.T, out=out[:, stop - height : stop])
        return out

    def unwhiten(self, rows: Singles) -> Singles:
        """rows · M."""
        out = np.zeros(rows.shape, np.float32)
        for strip in self.strips:
            height, stop = strip.shape
            out[:, :stop] += rows[:, stop - height : stop] @ strip
        return out

    def solve(self, rows: Singles) -> Singles:
        """rows · K⁻¹."""
        return self.unwhiten(self.whiten(rows))

    def inverse(self) -> Singles:
        """The lower triangle of K⁻¹, and above it some of the rest."""
        M, out = np.zeros((2, len(self), len(self)), np.float32)
        for strip in self.strips:
            M[strip.shape[1] - len(strip) : strip.shape[1], : strip.shape[1]] = strip
        for start in range(0, len(M), BLOCK):  # these columns of M are zero in earlier rows
            rows = slice(start, start + BLOCK)
            np.matmul(M[start:, rows].T, M[start:, : rows.stop], out=out[rows, : rows.stop])
        return out

    def log_determinant(self) -> float:
        """Of K."""
        diagonal = np.concatenate([strip[:, -len(strip) :].diagonal() for strip in self.strips])
        return float(-2 * np.log(np.maximum(diagonal, 1e-30), dtype=np.float64).sum())


def factorise(K: Singles, noise: Any) -> InverseFactor:
    """Of K + diag(noise), which K becomes. Only its lower triangle is read."""
    np.einsum("ii->i", K)[:] += noise
    factor, least = InverseFactor(), np.min(noise) / 2  # only rounding takes a variance below that
    for stop in range(BLOCK, len(K) + BLOCK, BLOCK):
        factor = factor.extend(K[stop - BLOCK : stop, :stop], least, drops=False)[0]
    return factor


def stack(above: Singles, below: Singles) -> Singles:
    """The rows of both, those above padded with zeros."""
    rows = np.zeros((len(above) + len(below), below.shape[1]), np.float32)
    rows[: len(above), : above.shape[1]], rows[len(above) :] = above, below
    return rows
