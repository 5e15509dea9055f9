"""The inverse of a Cholesky factor, which can grow by rows."""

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

    @classmethod
    def of(cls, K: Singles, least: float) -> Self:
        """For K, of which the lower triangle is read, with no eigenvalue below `least`.

        Should rounding take away half of that, the row is given no say.
        """
        factor = cls()
        for start in range(0, len(K), BLOCK):
            block = slice(start, start + BLOCK)
            factor = factor._with(factor._strip(K[block, :start], K[block, block], least / 2))
        return factor

    def __len__(self) -> int:
        return self.strips[-1].shape[1] if self.strips else 0

    def extended(self, cross: Singles, own: Singles, least: float) -> tuple[Self, Indices]:
        """With those new rows of K whose variance given the earlier ones exceeds `least`.

        Args:
            cross: New rows × earlier rows of K.
            own: New rows × new rows, at most `BLOCK` of them.

        Returns:
            The factor, and the positions of the rows that it took.
        """
        strip, size = self._strip(cross, own, least), len(self)
        kept = np.flatnonzero(strip[:, size:].diagonal())
        if len(kept) < len(own):
            strip = np.concatenate([strip[kept, :size], strip[kept][:, size + kept]], axis=1)
        return self._with(strip) if len(kept) else self, kept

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
        """K⁻¹."""
        out = np.zeros((len(self), len(self)), np.float32)
        for strip in self.strips:
            out[: strip.shape[1], : strip.shape[1]] += strip.T @ strip
        return out

    def diagonal(self) -> Singles:
        return np.concatenate([strip[:, -len(strip) :].diagonal() for strip in self.strips])

    def _strip(self, cross: Singles, own: Singles, least: float) -> Singles:
        """M's new rows [−D B M, D], with B = cross · Mᵀ and D the inverse factor of own − B Bᵀ."""
        B = self.whiten(cross)
        D = _kernel.inverse_factor(own - B @ B.T, least).astype(np.float32)
        return np.concatenate([-D @ self.unwhiten(B), D], axis=1)

    def _with(self, strip: Singles) -> Self:
        if not self.strips or len(self.strips[-1]) + len(strip) > _STRIP:
            return type(self)((*self.strips, strip))
        last = self.strips[-1]
        joined = np.zeros((len(last) + len(strip), strip.shape[1]), np.float32)
        joined[: len(last), : last.shape[1]], joined[len(last) :] = last, strip
        return type(self)((*self.strips[:-1], joined))


def add_to_diagonal(K: Singles, amounts: Any) -> Singles:
    """K itself, changed in place."""
    np.einsum("ii->i", K)[:] += amounts
    return K
