# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
# cython: initializedcheck=False, auto_pickle=False
"""AutoIMRC's loops, with their arguments checked. Each has a NumPy twin in `imrc._reference`.

`pairs` is the tuple of the fields of `Pairs` in _kernel.h, from `rows` to `when`.
"""

import numpy as np

from imrc._arguments import indices, shaped


cdef extern from "_kernel.h" nogil:
    enum: TILE, TERMS, CAP
    ctypedef struct Pairs:
        Py_ssize_t n, m, dimensions, numbers
        const float *rows
        const float *tiles
        const float *rates
        const float *gains
        const float *in_time
        const Py_ssize_t *when
    void fill(Pairs p, bint lower, float *K)
    void score(Pairs p, const float *dual, Py_ssize_t classes, float *block, double *scores)
    void differentiate(
        Pairs p, const float *W, float *linear, float *by_time, float *by_rate, float *by_gain)
    void eliminate(double *A, Py_ssize_t n, double least)


cdef enum:
    N_KNOTS = 127  # 2⁷ − 1, so that a search is seven halvings with no branch

KNOTS, FARTHEST = N_KNOTS, CAP


def ranks(X, knots, double tails):
    """(knots below − knots above) / 256 for each value of X, among its column's rising knots.

    A rare class may lie wholly beyond the outer knots, where trees must still tell values apart.
    So one that is e beyond them counts tails·e / (|e| + a quarter of their span) further knots.
    A rank only changes its sign when the column does.
    """
    cdef const double[:, ::1] x = shaped(X, "X", (None, None))
    cdef const double[:, ::1] marks = shaped(knots, "knots", (x.shape[1], N_KNOTS))
    cdef Py_ssize_t n = x.shape[0], block, i, k, below, within, half
    cdef double low, high, beyond
    result = np.empty((n, x.shape[1]), np.float32)
    cdef float[:, ::1] out = result
    with nogil:
        for block in range((n + TILE - 1) // TILE):  # whose cache lines serve several columns
            for k in range(x.shape[1]):
                low, high = marks[k, 0], marks[k, N_KNOTS - 1]
                for i in range(block * TILE, min((block + 1) * TILE, n)):
                    if i and x[i, k] == x[i - 1, k]:  # as most pixels and words are
                        out[i, k] = out[i - 1, k]
                        continue
                    below, within, half = 0, 0, (N_KNOTS + 1) // 2
                    while half:
                        below += half * (marks[k, below + half - 1] < x[i, k])
                        within += half * (marks[k, within + half - 1] <= x[i, k])
                        half >>= 1
                    beyond = x[i, k] - min(max(x[i, k], low), high)
                    if beyond:
                        beyond = tails * beyond / (abs(beyond) + (high - low) / 4)
                    out[i, k] = (below + within - N_KNOTS + beyond) / 256.0
    return result


def tiled(coordinates):
    """Points × dimensions as tiles × dimensions × 64 points, padded with zeros."""
    cdef const float[:, ::1] given = shaped(coordinates, "coordinates", (None, None), np.float32)
    tiles = np.zeros(((given.shape[0] + TILE - 1) // TILE, given.shape[1], TILE), np.float32)
    cdef float[:, :, ::1] out = tiles
    cdef Py_ssize_t j, k
    for j in range(given.shape[0]):
        for k in range(given.shape[1]):
            out[j // TILE, k, j % TILE] = given[j, k]
    return tiles


cdef class _Checked:
    """`pairs`, whose arrays it keeps alive while a loop reads them."""

    cdef const float[:, ::1] rows
    cdef const float[:, :, ::1] tiles, v
    cdef const float[::1] rates, gains
    cdef const Py_ssize_t[::1] when
    cdef Pairs p

    def __cinit__(self, rows, tiles, Py_ssize_t numbers, rates, gains, in_time, when):
        self.rows = shaped(rows, "rows", (None, None), np.float32)
        self.v = shaped(in_time, "in_time", (None, TERMS, None), np.float32)
        cdef Py_ssize_t n = self.rows.shape[0], m = self.v.shape[2], d = self.rows.shape[1]
        if not 0 <= numbers <= d:
            raise ValueError(f"numbers must lie from 0 to {d}, not {numbers}")
        self.tiles = shaped(tiles, "tiles", ((m + TILE - 1) // TILE, d, TILE), np.float32)
        self.rates = shaped(rates, "rates", (d,), np.float32)
        self.gains = shaped(gains, "gains", (d,), np.float32)
        self.when = indices(when, "when", n, self.v.shape[0])
        self.p = Pairs(
            n, m, d, numbers, &self.rows[0, 0], &self.tiles[0, 0, 0], &self.rates[0],
            &self.gains[0], &self.v[0, 0, 0], &self.when[0])


def covariances(pairs, float[:, ::1] products, bint lower):
    """Turn `products` into covariances in place; with `lower`, perhaps only those with j ≤ i."""
    cdef _Checked given = _Checked(*pairs)
    shaped(products.base, "products", (given.p.n, given.p.m), np.float32)
    with nogil:
        fill(given.p, lower, &products[0, 0])


def kernel_scores(pairs, dual):
    """The covariances with no products, times dualᵀ: rows × classes."""
    cdef _Checked given = _Checked(*pairs)
    cdef const float[:, ::1] alpha = shaped(dual, "dual", (None, given.p.m), np.float32)
    cdef float[:, ::1] block = np.empty((min(given.p.n, TILE), given.p.m), np.float32)
    cdef double[:, ::1] scores = np.empty((given.p.n, alpha.shape[0]))
    with nogil:
        score(given.p, &alpha[0, 0], alpha.shape[0], &block[0, 0], &scores[0, 0])
    return scores.base


def covariances_gradient(pairs, float[:, ::1] products, weights):
    """The gradients of Σ_{j ≤ i} weights[i, j]·covariance(i, j), where the tiles hold the rows.

    That by `products` replaces them. Those by `in_time`, the rates and the gains are returned.
    """
    cdef _Checked given = _Checked(*pairs)
    cdef Pairs p = given.p
    if p.n != p.m:
        raise ValueError(f"the tiles must hold the {p.n} rows, not {p.m} points")
    shaped(products.base, "products", (p.n, p.n), np.float32)
    cdef const float[:, ::1] W = shaped(weights, "weights", (p.n, p.n), np.float32)
    cdef float[:, :, ::1] by_time = np.zeros((given.v.shape[0], TERMS, p.n), np.float32)
    cdef float[:, :, ::1] lanes = np.zeros((2, p.dimensions, 16), np.float32)
    with nogil:
        differentiate(
            p, &W[0, 0], &products[0, 0], &by_time[0, 0, 0], &lanes[0, 0, 0], &lanes[1, 0, 0])
    return by_time.base, *lanes.base.sum(axis=2, dtype=np.float64)


def inverse_factor(K, double least):
    """The lower triangular M with M K Mᵀ = I, for a small K of which the lower triangle is read.

    A row whose variance, given those before it, is at most `least` has a row and column of zeros.
    """
    cdef double[:, ::1] A = shaped(K, "K", (len(K), len(K))).copy()
    with nogil:
        eliminate(&A[0, 0], A.shape[0], least)
    return A.base
