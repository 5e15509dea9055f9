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


def ranks(X, knots):
    """(knots below − knots above) / 256 for each value of X, among its column's rising knots.

    A rank lies within ±½, and only changes its sign when the column does.
    """
    cdef const double[:, ::1] x = shaped(X, "X", (None, None))
    cdef const double[:, ::1] marks = shaped(knots, "knots", (x.shape[1], N_KNOTS))
    cdef Py_ssize_t n = x.shape[0], block, i, k, below, within, half
    result = np.empty((n, x.shape[1]), np.float32)
    cdef float[:, ::1] out = result
    with nogil:
        for block in range((n + TILE - 1) // TILE):  # whose cache lines serve several columns
            for k in range(x.shape[1]):
                for i in range(block * TILE, min((block + 1) * TILE, n)):
                    if i and x[i, k] == x[i - 1, k]:  # as most pixels and words are
                        out[i, k] = out[i - 1, k]
                        continue
                    below, within, half = 0, 0, (N_KNOTS + 1) // 2
                    while half:
                        below += half * (marks[k, below + half - 1] < x[i, k])
                        within += half * (marks[k, within + half - 1] <= x[i, k])
                        half >>= 1
                    out[i, k] = (below + within - N_KNOTS) / 256.0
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


cdef Pairs checked(pairs, list alive) except *:
    """The arrays that the result points into are added to `alive`."""
    cdef const float[:, ::1] rows = shaped(pairs[0], "rows", (None, None), np.float32)
    cdef const float[:, :, ::1] v = shaped(pairs[5], "in_time", (None, TERMS, None), np.float32)
    cdef Py_ssize_t n = rows.shape[0], m = v.shape[2], d = rows.shape[1], numbers = pairs[2]
    if not 0 <= numbers <= d:
        raise ValueError(f"numbers must lie from 0 to {d}, not {numbers}")
    shape = ((m + TILE - 1) // TILE, d, TILE)
    cdef const float[:, :, ::1] tiles = shaped(pairs[1], "tiles", shape, np.float32)
    cdef const float[::1] rates = shaped(pairs[3], "rates", (d,), np.float32)
    cdef const float[::1] gains = shaped(pairs[4], "gains", (d,), np.float32)
    cdef const Py_ssize_t[::1] when = indices(pairs[6], "when", n, v.shape[0])
    alive += [rows.base, tiles.base, rates.base, gains.base, v.base, when.base]
    return Pairs(
        n, m, d, numbers, &rows[0, 0], &tiles[0, 0, 0], &rates[0], &gains[0], &v[0, 0, 0], &when[0])


def covariances(pairs, float[:, ::1] products, bint lower):
    """Turn `products` into covariances in place; with `lower`, perhaps only those with j ≤ i."""
    cdef Pairs p = checked(pairs, alive := [])
    shaped(products.base, "products", (p.n, p.m), np.float32)
    with nogil:
        fill(p, lower, &products[0, 0])


def kernel_scores(pairs, dual):
    """The covariances with no products, times dualᵀ: rows × classes."""
    cdef Pairs p = checked(pairs, alive := [])
    cdef const float[:, ::1] alpha = shaped(dual, "dual", (None, p.m), np.float32)
    cdef float[:, ::1] block = np.empty((min(p.n, TILE), p.m), np.float32)
    cdef double[:, ::1] scores = np.empty((p.n, alpha.shape[0]))
    with nogil:
        score(p, &alpha[0, 0], alpha.shape[0], &block[0, 0], &scores[0, 0])
    return scores.base


def covariances_gradient(pairs, float[:, ::1] products, weights):
    """The gradients of Σ_{j ≤ i} weights[i, j]·covariance(i, j), where the tiles hold the rows.

    That by `products` replaces them. Those by `in_time`, the rates and the gains are returned.
    """
    cdef Pairs p = checked(pairs, alive := [])
    cdef const float[:, ::1] W = shaped(weights, "weights", (p.n, p.n), np.float32)
    shaped(products.base, "products", (p.n, p.n), np.float32)
    if p.n != p.m:
        raise ValueError(f"the tiles must hold the {p.n} rows, not {p.m} points")
    cdef float[:, :, ::1] by_time = np.zeros(np.shape(pairs[5]), np.float32)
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
