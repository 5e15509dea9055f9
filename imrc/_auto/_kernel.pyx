# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
# cython: initializedcheck=False, auto_pickle=False
"""AutoIMRC's loops: ranks, the covariance and its gradient, and a small factor.

    covariance(i, j) = v₀ + v₁·(values_i·values_j + matched) + v₂·k + v₃·k⁴
    k = exp(−min(distance, 10))

with `distance` and `matched` as in _kernel.h, and v a function of the two times. `rows` is
rows × columns of places, `tiles` the centres' as `tiled` gives them, and `metric` is
(numbers, rates, gains), all in float32. Each loop has a NumPy twin in `imrc._reference`.
"""

import numpy as np

from imrc._arguments import indices, shaped


cdef extern from "_kernel.h" nogil:
    enum:
        TILE
        TERMS
    ctypedef struct Pairs:
        Py_ssize_t rows, centres, columns, numbers
        const float *of_rows
        const float *of_centres
        const float *rates
        const float *gains
    void fill_covariances(
        Pairs p, const float *in_time, const Py_ssize_t *when, bint lower, float *K)
    void score_pairs(
        Pairs p, const float *v, const float *dual, Py_ssize_t classes, float *block,
        double *scores)
    void differentiate(
        Pairs p, const float *in_time, const Py_ssize_t *when, const float *W, float *linear,
        float *by_time, float *by_rate, float *by_gain)
    void eliminate(double *A, Py_ssize_t n, double least)


cdef enum:
    KNOTS = 127  # 2⁷ − 1, so that a search is seven halvings with no branch
    ROWS_AT_ONCE = 64  # whose cache lines serve several columns before they are dropped


def ranks(X, knots):
    """Where each value of X, rows × columns, stands among the knots of its column, as float32.

    `knots` is columns × 127, in rising order. A rank is (knots below − knots above) / 256, so it
    lies within ±½ and only changes its sign when the column does.
    """
    cdef const double[:, ::1] rows = shaped(X, "X", (None, None))
    cdef Py_ssize_t n = rows.shape[0], d = rows.shape[1], block, first, i, k, below, within, half
    cdef const double[:, ::1] marks = shaped(knots, "knots", (d, KNOTS))
    result = np.empty((n, d), np.float32)
    cdef float[:, ::1] out = result
    cdef const double *mark
    cdef double x
    with nogil:
        for block in range((n + ROWS_AT_ONCE - 1) // ROWS_AT_ONCE):
            first = block * ROWS_AT_ONCE
            for k in range(d):
                mark = &marks[k, 0]
                for i in range(first, min(first + ROWS_AT_ONCE, n)):
                    x = rows[i, k]
                    if i and x == rows[i - 1, k]:  # as most pixels and words are
                        out[i, k] = out[i - 1, k]
                        continue
                    below, within, half = 0, 0, (KNOTS + 1) // 2
                    while half:
                        below += half * (mark[below + half - 1] < x)
                        within += half * (mark[within + half - 1] <= x)
                        half >>= 1
                    out[i, k] = (below + within - KNOTS) / 256.0
    return result


cdef class _Pairs:
    """Checked arguments, kept alive while a loop reads them."""

    cdef const float[:, ::1] rows
    cdef const float[:, :, ::1] tiles
    cdef const float[::1] rates, gains
    cdef Pairs p

    def __cinit__(self, rows, tiles, metric, Py_ssize_t centres):
        numbers, rates, gains = metric
        self.rows = shaped(rows, "rows", (None, None), np.float32)
        cdef Py_ssize_t columns = self.rows.shape[1]
        if not 0 <= numbers <= columns:
            raise ValueError(f"numbers must lie from 0 to {columns}, not {numbers}")
        shape = ((centres + TILE - 1) // TILE, columns, TILE)
        self.tiles = shaped(tiles, "tiles", shape, np.float32)
        self.rates = shaped(rates, "rates", (columns,), np.float32)
        self.gains = shaped(gains, "gains", (columns,), np.float32)
        self.p = Pairs(
            self.rows.shape[0], centres, columns, numbers,
            &self.rows[0, 0], &self.tiles[0, 0, 0], &self.rates[0], &self.gains[0])


def tiled(places):
    """Centres × columns as tiles × columns × 64 centres, padded with zeros."""
    cdef const float[:, ::1] given = shaped(places, "places", (None, None), np.float32)
    tiles = np.zeros(((given.shape[0] + TILE - 1) // TILE, given.shape[1], TILE), np.float32)
    cdef float[:, :, ::1] out = tiles
    cdef Py_ssize_t j, k
    with nogil:
        for j in range(given.shape[0]):
            for k in range(given.shape[1]):
                out[j // TILE, k, j % TILE] = given[j, k]
    return tiles


def covariances(rows, tiles, metric, in_time, when, float[:, ::1] products, bint lower):
    """Turn `products`, values_i·values_j for each pair, into covariances in place.

    `in_time` is times × 4 × centres, and row i takes v = in_time[when[i]]. With `lower`, only
    pairs with j ≤ i are sure to be filled.
    """
    cdef Py_ssize_t m = products.shape[1]
    cdef _Pairs pairs = _Pairs(rows, tiles, metric, m)
    cdef const float[:, :, ::1] v = shaped(in_time, "in_time", (None, TERMS, m), np.float32)
    cdef const Py_ssize_t[::1] time = indices(when, "when", pairs.p.rows, v.shape[0])
    if products.shape[0] != pairs.p.rows:
        raise ValueError(f"products must have {pairs.p.rows} rows, not {products.shape[0]}")
    with nogil:
        fill_covariances(pairs.p, &v[0, 0, 0], &time[0], lower, &products[0, 0])


def kernel_scores(rows, tiles, metric, in_time, dual):
    """Covariances without the values, times dualᵀ: rows × classes.

    `in_time` is the v of all rows, 4 × centres, and `dual` is classes × centres.
    """
    cdef const float[:, ::1] v = shaped(in_time, "in_time", (TERMS, None), np.float32)
    cdef const float[:, ::1] weights = shaped(dual, "dual", (None, v.shape[1]), np.float32)
    cdef _Pairs pairs = _Pairs(rows, tiles, metric, v.shape[1])
    cdef float[:, ::1] block = np.empty((min(pairs.p.rows, TILE), v.shape[1]), np.float32)
    scores = np.empty((pairs.p.rows, weights.shape[0]))
    cdef double[:, ::1] out = scores
    with nogil:
        score_pairs(pairs.p, &v[0, 0], &weights[0, 0], weights.shape[0], &block[0, 0], &out[0, 0])
    return scores


def covariances_gradient(rows, tiles, metric, in_time, when, float[:, ::1] products, weights):
    """The gradients of Σ_{j ≤ i} weights[i, j]·covariance(i, j), where `tiles` holds `rows`.

    That by `products` replaces them. Those by `in_time`, the rates and the gains are returned.
    """
    cdef Py_ssize_t n = products.shape[1]
    cdef _Pairs pairs = _Pairs(rows, tiles, metric, n)
    cdef const float[:, :, ::1] v = shaped(in_time, "in_time", (None, TERMS, n), np.float32)
    cdef const Py_ssize_t[::1] time = indices(when, "when", n, v.shape[0])
    cdef const float[:, ::1] W = shaped(weights, "weights", (n, n), np.float32)
    if not products.shape[0] == pairs.p.rows == n:
        raise ValueError(f"rows and products must have {n} rows each")
    by_time = np.zeros((v.shape[0], TERMS, n), np.float32)
    by_column = np.zeros((2, pairs.p.columns, 16), np.float32)
    cdef float[:, :, ::1] by_v = by_time, lanes = by_column
    with nogil:
        differentiate(
            pairs.p, &v[0, 0, 0], &time[0], &W[0, 0], &products[0, 0],
            &by_v[0, 0, 0], &lanes[0, 0, 0], &lanes[1, 0, 0])
    by_rates, by_gains = by_column.sum(axis=2, dtype=np.float64)
    return by_time, by_rates, by_gains


def inverse_factor(K, double least):
    """The lower triangular M with M K Mᵀ = I, for a small K of which the lower triangle is read.

    A row whose variance, given the rows before it, is at most `least` is passed over: its row and
    column of M are zero.
    """
    result = shaped(K, "K", (len(K), len(K))).copy()
    cdef double[:, ::1] A = result
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(A.shape[0]):
            for j in range(i):
                A[j, i] = A[i, j]
        eliminate(&A[0, 0], A.shape[0], least)
    return result
