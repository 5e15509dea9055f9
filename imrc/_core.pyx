# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
# cython: initializedcheck=False, auto_pickle=False
"""The incremental minimax risk classifier (Álvarez, Mazuelas and Lozano, NeurIPS 2023), in loops.

    1. One task's moments          moments
    2. Tracking τ, s and d²        change, fuse, forward, smooth
    3. The classifier              linear_scores, best_class, phi
    4. The published solver        subgradient
    5. The robust variant          surprises, coordinate_descent

With C classes and d features, Φ(x, y) = e_y ⊗ [1, x]. So τ, s, λ and μ are (C, d + 1), the constant
first. docs/method.md has the method in prose. Every function is stateless, lets go of the GIL, and
has a NumPy twin of the same name in `imrc._reference`.

A `vec` is LANES doubles, with arithmetic lane by lane (_simd.h). This file is built once for each
width, and `imrc._builds.core` is the widest that the processor runs.
"""

import numpy as np

from imrc._arguments import count as check_count, indices, shaped

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, copysign, fabs, log, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy


cdef extern from "_simd.h" nogil:
    ctypedef double vec
    enum:
        LANES
        TILE
        BATCH
    bint has_avx2()
    bint has_avx512()
    double lane(vec v, Py_ssize_t index)
    vec all_lanes(double x)
    vec larger(vec a, vec b)
    vec plus_if_above(vec total, vec x, vec a, vec b)
    uint64_t lanes_equal(vec a, double x)
    uint64_t lanes_above(vec a, vec b)
    uint64_t lanes_crossed(vec a, vec b)
    int first_lane(uint64_t bits)
    double sum_of(vec v)
    double max_of(vec v)
    double dot(const double *a, const double *b, Py_ssize_t n)
    void add_terms(
        double *out, const double **terms, const double *weights, Py_ssize_t count, Py_ssize_t n)
    void multiply(
        const double *columns, Py_ssize_t depth, Py_ssize_t n, double **given, double **out)

PROCESSOR_RUNS = {"avx2": has_avx2(), "avx512": has_avx512()}

cdef enum:
    LINE = 8  # doubles in a cache line


cdef object aligned_zeros(tuple shape):
    """Zeros that start on a cache line, so that no vector straddles two."""
    cdef Py_ssize_t size = 1, length
    for length in shape:
        size *= length
    cdef double[::1] memory = np.zeros(size + LINE)
    cdef size_t skipped = (0 - <size_t> &memory[0] // sizeof(double)) % LINE
    return memory.base[skipped:skipped + size].reshape(shape)


cdef vec *vectors_of(array) except? NULL:
    """The cells of a contiguous array, which the caller keeps alive."""
    cdef double[::1] cells = array.reshape(-1)
    return <vec *> &cells[0]


cdef inline Py_ssize_t rounded_up(Py_ssize_t count, Py_ssize_t multiple) noexcept nogil:
    return (count + multiple - 1) // multiple * multiple


cdef object columns_of(const double[:, ::1] X):
    """Zᵀ for the rows Z = [1, X]: (d + 1, n). Copies of the first row fill the last tile."""
    cdef Py_ssize_t n = rounded_up(X.shape[0], TILE), tile, i, j
    if n % (16 * LINE) == 0:  # columns this far apart would evict one another from the cache
        n += TILE
    columns = aligned_zeros((X.shape[1] + 1, n))
    cdef double[:, ::1] out = columns
    columns[0] = 1
    with nogil:
        for tile in range(n // TILE):  # a tile at a time, so both sides stay cached
            for j in range(X.shape[1]):
                for i in range(tile * TILE, (tile + 1) * TILE):
                    out[j + 1, i] = X[i if i < X.shape[0] else 0, j]
    return columns


# ---- 1. One task's moments ----------------------------------------------------------------------

def moments(X, y, weights, Py_ssize_t n_classes):
    """The mean τ of Φ over a task's rows, and its squared error s.

    With weights w that sum to W, and n = W² / Σ w² effective rows,

        τ = Σ w Φ / W        s = Σ w (Φ − τ)² / (W (n − 1))

    which for equal weights are the sample mean and σ² / n. One row has s = 0.
    """
    cdef const double[:, ::1] rows = shaped(X, "X", (None, None))
    check_count("the number of rows", rows.shape[0])
    cdef const Py_ssize_t[::1] labels = indices(y, "y", rows.shape[0], n_classes)
    cdef const double[::1] w = shaped(weights, "weights", (rows.shape[0],))
    tau, s = np.zeros((n_classes, rows.shape[1] + 1)), np.zeros((n_classes, rows.shape[1] + 1))

    cdef double[:, ::1] mean = tau, scatter = s
    cdef double total = 0, squares = 0, share, kept, deviation, own, between, freedom
    cdef Py_ssize_t i, j, c
    with nogil:
        # Each class's mean and Σ w (x − mean)² by Welford's update, which a large offset cannot
        # spoil. Meanwhile the constant's column sums the class's weights.
        for i in range(rows.shape[0]):
            if w[i] == 0:
                continue
            c = labels[i]
            total += w[i]
            squares += w[i] * w[i]
            mean[c, 0] += w[i]
            share = w[i] / mean[c, 0]
            kept = w[i] * (1 - share)
            for j in range(rows.shape[1]):
                deviation = rows[i, j] - mean[c, j + 1]
                mean[c, j + 1] += share * deviation
                scatter[c, j + 1] += kept * deviation * deviation

        # A class's block of Φ is zero on all other rows. Among those zeros, a class of weight V
        # has the mean V / W · mean, and its scatter grows by V (W − V) / W · mean².
        freedom = total * total / squares - 1 if total * total > squares else 1
        for c in range(n_classes):
            own = mean[c, 0]
            mean[c, 0] = 1
            for j in range(mean.shape[1]):
                between = own * (total - own) / total * mean[c, j] * mean[c, j]
                scatter[c, j] = (scatter[c, j] + between) / (total * freedom)
                mean[c, j] *= own / total
    return tau, s


# ---- 2. Tracking τ, s and d² --------------------------------------------------------------------
#
# The Kalman filter and smoother of a random walk. Arrays are (tasks, components), and components
# never mix. d²_j is the variance of the step from task j − 1 to task j.

def change(tau, Py_ssize_t window):
    """d²_j = the mean of the last `window` values of (τ_l − τ_{l−1})², l ≤ j; and d²_1 = 0."""
    cdef const double[:, ::1] means = shaped(tau, "tau", (None, None))
    check_count("window", window)
    d2 = np.zeros((means.shape[0], means.shape[1]))
    cdef double[:, ::1] out = d2
    cdef Py_ssize_t j, task, i, steps
    cdef double step, weight
    with nogil:
        for j in range(1, means.shape[0]):
            steps = min(j, window)
            weight = 1.0 / steps
            # Each window is summed afresh: a running sum would keep the rounding of a large jump.
            for task in range(j - steps + 1, j + 1):
                for i in range(means.shape[1]):
                    step = means[task, i] - means[task - 1, i]
                    out[j, i] += weight * step * step
    return d2


cdef void fuse(
    double *tau, double *s, const double *tau_other, const double *s_other, const double *d2,
    Py_ssize_t components,
) noexcept nogil:
    """Join an estimate, in place, with that of a neighbour which lies a step of d² away.

        P = s' + d²        τ ← τ + s / (s + P) · (τ' − τ)        s ← s P / (s + P)

    An estimate with s = 0 stays as it is, and rounding never lets s grow.
    """
    cdef Py_ssize_t i
    cdef double P, gain
    for i in range(components):
        P = s_other[i] + d2[i]
        gain = s[i] / (s[i] + P if s[i] > 0 else 1)
        tau[i] += gain * (tau_other[i] - tau[i])
        s[i] = min(s[i], gain * P)


def forward(tau, s, d2):
    """(τ→, s→)_j = fuse(τ_j, s_j; τ→_{j−1}, s→_{j−1} + d²_j): from a task and those before it."""
    tau = shaped(tau, "tau", (None, None)).copy()
    s = shaped(s, "s", tau.shape).copy()
    cdef double[:, ::1] mean = tau, error = s
    cdef const double[:, ::1] step = shaped(d2, "d2", tau.shape)
    cdef Py_ssize_t j, m = mean.shape[1]
    with nogil:
        for j in range(1, mean.shape[0]):
            fuse(&mean[j, 0], &error[j, 0], &mean[j - 1, 0], &error[j - 1, 0], &step[j, 0], m)
    return tau, s


def smooth(tau, s, d2):
    """τ and s of each task, from all tasks.

        backward    (τ←, s←)_j = fuse(τ_j, s_j; τ←_{j+1}, s←_{j+1} + d²_{j+1})
        both ways   (τ⇌, s⇌)_j = fuse(τ→_j, s→_j; τ←_{j+1}, s←_{j+1} + d²_{j+1})
    """
    tau_both, s_both = forward(tau, s, d2)
    cdef double[:, ::1] mean = tau_both, error = s_both
    cdef double[:, ::1] mean_back = shaped(tau, "tau", tau_both.shape).copy()
    cdef double[:, ::1] error_back = shaped(s, "s", tau_both.shape).copy()
    cdef const double[:, ::1] step = shaped(d2, "d2", tau_both.shape)
    cdef const double *next_mean
    cdef const double *next_error
    cdef Py_ssize_t j, m = mean.shape[1]
    with nogil:
        for j in reversed(range(mean.shape[0] - 1)):
            next_mean, next_error = &mean_back[j + 1, 0], &error_back[j + 1, 0]
            fuse(&mean_back[j, 0], &error_back[j, 0], next_mean, next_error, &step[j + 1, 0], m)
            fuse(&mean[j, 0], &error[j, 0], next_mean, next_error, &step[j + 1, 0], m)
    return tau_both, s_both


# ---- 3. The classifier --------------------------------------------------------------------------

def linear_scores(X, coef, intercept):
    """The scores Φ(x, y)·μ = x·coef_y + intercept_y, as (rows, classes).

    Unlike a product from BLAS, a row's scores do not depend on the rows around it.
    """
    cdef const double[:, ::1] rows = shaped(X, "X", (None, None))
    cdef const double[::1] constants = shaped(intercept, "intercept", (None,))
    cdef Py_ssize_t n = rows.shape[0], d = rows.shape[1], classes = constants.shape[0], i, c
    cdef const double[:, ::1] weights = shaped(coef, "coef", (classes, d))
    scores = np.empty((n, classes))
    cdef double[:, ::1] out = scores
    with nogil:
        for i in range(n):
            for c in range(classes):
                out[i, c] = dot(&rows[i, 0], &weights[c, 0], d) + constants[c]
    return scores


def best_class(scores):
    """ŷ = argmax_y of each row's scores, the first of any that tie."""
    cdef const double[:, ::1] rows = shaped(scores, "scores", (None, None))
    check_count("the number of classes", rows.shape[1])
    best = np.empty(rows.shape[0], np.intp)
    cdef Py_ssize_t[::1] out = best
    cdef Py_ssize_t i, c, column
    cdef double highest
    with nogil:
        for i in range(rows.shape[0]):
            column, highest = 0, rows[i, 0]
            for c in range(1, rows.shape[1]):
                column += (c - column) * (rows[i, c] > highest)  # a branch would be a coin toss
                highest = max(highest, rows[i, c])
            out[i] = column
    return best


cdef inline vec top_score(const vec *scores, Py_ssize_t classes, Py_ssize_t stride) noexcept nogil:
    """max_y scores[y·stride], for LANES rows at once."""
    cdef vec top = scores[0]
    cdef Py_ssize_t c
    for c in range(1, classes):
        top = larger(scores[c * stride], top)
    return top


cdef inline vec value_above(
    const vec *scores, Py_ssize_t classes, Py_ssize_t stride, double mass, vec threshold
) noexcept nogil:
    """(Σ_S score − mass) / |S| for the classes S above a threshold; −∞ if there are none."""
    cdef vec total = all_lanes(-mass), size = all_lanes(0)
    cdef Py_ssize_t c
    for c in range(classes):
        total = plus_if_above(total, scores[c * stride], scores[c * stride], threshold)
        size = plus_if_above(size, all_lanes(1), scores[c * stride], threshold)
    return total / size


cdef inline vec level(
    const vec *scores, Py_ssize_t classes, Py_ssize_t stride, double mass
) noexcept nogil:
    """max over sets S of classes of (Σ_S score − mass) / |S|, for LANES rows. With mass 1, φ_x.

    A class belongs to the best set exactly if its score lies above that value. So start with the
    top class alone, and take the classes above each value found until it stops rising. That lists
    no subsets and needs no sort. At the level, Σ_y max(score − level, 0) = mass.
    """
    cdef vec value = top_score(scores, classes, stride) - mass, higher
    if classes == 2:  # the only other set is that of both
        return larger(0.5 * (scores[0] + scores[stride] - mass), value)
    while True:
        higher = value_above(scores, classes, stride, mass, value)
        if not lanes_above(higher, value):
            break
        value = larger(higher, value)
    return value


def phi(scores):
    """φ_x = max over non-empty sets S of classes of (Σ_S score − 1) / |S|, for each row."""
    scores = shaped(scores, "scores", (None, None))
    cdef Py_ssize_t n = len(scores), classes = scores.shape[1], i
    check_count("the number of classes", classes)
    cdef Py_ssize_t vectors = n // LANES + 1
    by_class, values = np.zeros((classes, vectors * LANES)), np.empty(vectors * LANES)
    by_class[:, :n] = scores.T
    cdef vec *given = vectors_of(by_class)
    cdef vec *out = vectors_of(values)
    with nogil:
        for i in range(vectors):
            out[i] = level(given + i, classes, vectors, 1)
    return values[:n]


# ---- 4. The published solver --------------------------------------------------------------------
#
#     f(μ) = 1 − τ·μ + φ(μ) + λ·|μ|        φ(μ) = max over the task's rows x of φ_x(μ)
#
# Where x and S attain φ(μ), a subgradient is g = slope + mean_{y∈S} Φ(x, y), with
# slope = λ ⊙ sign(μ) − τ. The paper's step t is
#
#     w_{t+1} = μ_t − (t + 1)^(−3/2) g        μ_{t+1} = w_{t+1} + θ_{t+1} (1/θ_t − 1)(w_{t+1} − w_t)
#
# with θ_1 = θ_2 = 1 and θ_{t+1} = 2 / (t + 1). In terms of velocity = μ − w, that is `advance`.
#
# The step is linear, so the scores Zμ take it too, with Z·slope as their slope and a column of the
# Gram matrix ZZᵀ in place of the row. The slope changes only where μ changes sign. A step therefore
# costs C (n + d), plus n for each changed sign, where fresh scores would cost C n d.

cdef enum:
    REFRESH_EVERY = 1024  # steps between fresh scores, which shed the rounding error
    GRAM_CELLS = 1 << 20  # kept of the Gram matrix: 8 MB, or as many as Z has if that is more
    WORK_BETWEEN_SIGNALS = 1 << 28  # multiplications before Ctrl-C is looked for: under a second
    WORD = 64  # components whose changes of sign are noted in one integer


cdef struct Step:
    double size      # (t + 1)^(−3/2)
    double momentum  # θ_{t+1} (1/θ_t − 1) = max(t − 2, 0) / (t + 1)


cdef struct Motion:  # of μ or of the scores: three arrays, of so many vectors for each class
    vec *position
    vec *velocity
    vec *slope
    Py_ssize_t vectors


cdef struct Worst:  # φ(μ), and the row x that attains it
    double phi
    Py_ssize_t row


cdef Motion motion_of(array):
    """From an array of (3, C, whole vectors)."""
    cdef Py_ssize_t vectors = array.shape[2] // LANES, each = array.shape[1] * vectors
    cdef vec *cells = vectors_of(array)
    return Motion(cells, cells + each, cells + 2 * each, vectors)


cdef inline Motion of_class(Motion m, Py_ssize_t c) noexcept nogil:
    cdef Py_ssize_t at = c * m.vectors
    return Motion(m.position + at, m.velocity + at, m.slope + at, m.vectors)


cdef inline vec advance(Motion m, Py_ssize_t i, vec pull, Step step) noexcept nogil:
    """Take a step in the components of vector i, whose subgradient is slope + pull."""
    cdef vec move = -step.size * (m.slope[i] + pull)
    cdef vec velocity = step.momentum * (m.velocity[i] + move)
    cdef vec position = m.position[i] + move + velocity
    m.velocity[i], m.position[i] = velocity, position
    return position


cdef inline Worst highest_of(const double *values, Py_ssize_t vectors, vec top) noexcept nogil:
    """The first of the highest values, given the highest of each lane. Row 0 if all are NaN."""
    cdef double highest = max_of(top)
    cdef Py_ssize_t word, i, per_word = WORD // LANES
    cdef uint64_t reached
    for word in range(rounded_up(vectors, per_word) // per_word):
        reached = 0  # a branch for each vector would be mispredicted once in every search
        for i in range(min(per_word, vectors - word * per_word)):
            reached |= lanes_equal((<vec *> values)[word * per_word + i], highest) << i * LANES
        if reached:
            return Worst(highest, word * WORD + first_lane(reached))
    return Worst(highest, 0)


cdef inline Worst worst_row(
    Motion scores, Py_ssize_t classes, double guess, double *values
) noexcept nogil:
    """φ(μ) = max_x φ_x(μ), climbing as `level` does, but in all rows at once and from a guess."""
    cdef double reached = guess, next_value
    cdef bint is_guess = True  # which may lie above φ, unlike any value that a pass has found
    cdef vec top
    cdef Py_ssize_t i
    while True:
        top = all_lanes(-INFINITY)
        for i in range(scores.vectors):
            (<vec *> values)[i] = value_above(
                scores.position + i, classes, scores.vectors, 1, all_lanes(reached))
            top = larger((<vec *> values)[i], top)
        next_value = max_of(top)
        if not (is_guess or next_value > reached):
            return highest_of(values, scores.vectors, top)
        reached, is_guess = next_value, False


cdef inline Worst advance_two_classes(
    Motion scores, const vec *gram, const double *shares, Step step, double *values
) noexcept nogil:
    """`advance` and `worst_row` in one pass, since φ_x then has a closed form."""
    cdef Motion second = of_class(scores, 1)
    cdef double first_share = shares[0], second_share = shares[1]
    cdef vec top = all_lanes(-INFINITY)
    cdef vec[2] pair
    cdef Py_ssize_t i
    for i in range(scores.vectors):
        pair[0] = advance(scores, i, first_share * gram[i], step)
        pair[1] = advance(second, i, second_share * gram[i], step)
        (<vec *> values)[i] = level(pair, 2, 1, 1)
        top = larger((<vec *> values)[i], top)
    return highest_of(values, scores.vectors, top)


@cython.final
cdef class Design:
    """The task's rows Z = [1, X], and as much of their Gram matrix as the steps have asked for."""

    cdef double[:, ::1] rows, columns  # Z as (n, whole vectors), and Zᵀ as (d + 1, n)
    cdef double[:, ::1] gram  # (slots, n): in each slot, Z·x for one row x
    cdef Py_ssize_t[::1] slot_of, row_in  # −1 for a row without a slot, and for a free slot
    cdef Py_ssize_t next_slot

    def __init__(self, X):
        self.columns = columns_of(X)
        cdef Py_ssize_t depth = self.columns.shape[0], n = self.columns.shape[1]
        self.rows = rows = aligned_zeros((n, rounded_up(depth, LANES)))
        rows[:, 0], rows[:len(X), 1:depth], rows[len(X):, 1:depth] = 1, X, X[0]
        if n <= 2 * depth:  # nearly every row will be the worst, and BLAS uses the symmetry
            self.gram, self.slot_of = rows @ rows.T, np.arange(n)
        else:
            self.gram = aligned_zeros((min(max(GRAM_CELLS // n, depth, BATCH), n), n))
            self.slot_of = np.full(n, -1, np.intp)
            self.row_in = np.full(self.gram.shape[0], -1, np.intp)

    cdef void fetch(self, Py_ssize_t row, const double *values) noexcept nogil:
        """Give a row the oldest slot, and fill it.

        One pass over Z serves BATCH rows. So the missing rows with the highest values come along,
        which are likely to be asked for soon.
        """
        cdef Py_ssize_t[BATCH] chosen
        cdef double[BATCH] highest  # their values, descending
        cdef double *given[BATCH]
        cdef double *out[BATCH]
        cdef Py_ssize_t b, x
        for b in range(BATCH):
            chosen[b], highest[b] = row, -INFINITY if b else INFINITY
        for x in range(self.slot_of.shape[0]):
            if values[x] > highest[BATCH - 1] and self.slot_of[x] < 0 and x != row:
                b = BATCH - 1
                while values[x] > highest[b - 1]:
                    chosen[b], highest[b] = chosen[b - 1], highest[b - 1]
                    b -= 1
                chosen[b], highest[b] = x, values[x]

        for b in range(BATCH):
            x = chosen[b]
            if self.slot_of[x] < 0:
                if self.row_in[self.next_slot] >= 0:
                    self.slot_of[self.row_in[self.next_slot]] = -1
                self.slot_of[x], self.row_in[self.next_slot] = self.next_slot, x
                self.next_slot = (self.next_slot + 1) % self.gram.shape[0]
            given[b], out[b] = &self.rows[x, 0], &self.gram[self.slot_of[x], 0]
        multiply(&self.columns[0, 0], self.columns.shape[0], self.columns.shape[1], given, out)


@cython.final
cdef class Subgradient:
    """One solve. Arrays of μ's shape are padded with zeros to whole vectors."""

    cdef Design Z
    cdef Py_ssize_t classes, steps, max_iter
    cdef double[:, ::1] tau, lambda_
    cdef object mu_arrays, score_arrays  # which own the cells of:
    cdef Motion mu, scores
    cdef Worst worst
    cdef double[::1] values  # of each row, in the latest search for the worst
    cdef double[::1] shares  # 1/|S| for the classes in the worst row's S, and 0 for the others
    cdef double linear  # λ·|μ| − τ·μ, which is slope·μ
    cdef double[:, ::1] best
    cdef double lowest  # f at `best`
    cdef uint64_t[:, ::1] crossed  # (C, words): a bit for each component that may have changed sign
    cdef double[::1] jumps  # of the slopes of one class's such components,
    cdef size_t[::1] jumped_columns  # and the addresses of their columns of Z

    def __init__(self, X, tau, lambda_, start, Py_ssize_t max_iter):
        self.Z, self.classes, self.max_iter = Design(X), len(tau), max_iter
        n, width = self.Z.rows.base.shape
        given = aligned_zeros((3, len(tau), width))
        given[..., :tau.shape[1]] = tau, lambda_, start
        self.tau, self.lambda_, self.best = given
        self.lowest = INFINITY
        self.mu_arrays = aligned_zeros(given.shape)
        self.mu_arrays[0] = given[2]
        self.score_arrays, self.values = aligned_zeros((3, len(tau), n)), aligned_zeros((n,))
        self.mu, self.scores = motion_of(self.mu_arrays), motion_of(self.score_arrays)
        self.shares, self.jumps = np.empty(len(tau)), np.empty(width)
        self.crossed = np.empty((len(tau), (width + WORD - 1) // WORD), np.uint64)
        self.jumped_columns = np.empty(width, np.uintp)

    cdef refresh(self):
        """Work out from μ and its velocity all that the steps only update."""
        mu, flat = self.mu_arrays, (3 * self.classes, -1)
        mu[2] = self.lambda_.base * np.sign(mu[0]) - self.tau.base
        self.linear = np.vdot(mu[2], mu[0])
        np.matmul(mu.reshape(flat), self.Z.rows.base.T, out=self.score_arrays.reshape(flat))
        self.worst = worst_row(self.scores, self.classes, self.worst.phi, &self.values[0])

    cdef bint run(self, Py_ssize_t stop) noexcept nogil:
        """The paper's loop, up to a step. Says whether the solve has ended."""
        cdef double f, t
        cdef Step step
        while self.steps < stop:
            self.share_out()
            f = 1 + self.linear + self.worst.phi
            if -INFINITY < f < self.lowest:
                self.lowest = f
                memcpy(&self.best[0, 0], self.mu.position,
                       self.classes * self.mu.vectors * sizeof(vec))
                if self.subgradient_is_zero():  # then no later step can do better
                    return True
            if self.steps == self.max_iter:
                return True

            self.steps += 1
            t = self.steps
            step.size = 1 / ((t + 1) * sqrt(t + 1))
            step.momentum = (t - 2) / (t + 1) if 2 < t < self.max_iter else 0  # it ends on w
            self.take(step)
        return False

    cdef inline void take(self, Step step) noexcept nogil:
        """Move the scores, find the next worst row, and move μ."""
        cdef Py_ssize_t x = self.worst.row, k, c, i
        if self.Z.slot_of[x] < 0:
            self.Z.fetch(x, &self.values[0])
        cdef const vec *gram = <vec *> &self.Z.gram[self.Z.slot_of[x], 0]
        cdef Motion scores
        cdef double share
        if self.classes == 2:
            self.worst = advance_two_classes(
                self.scores, gram, &self.shares[0], step, &self.values[0])
        else:
            for k in range(self.classes):
                c = self.in_turn(k)
                scores, share = of_class(self.scores, c), self.shares[c]
                for i in range(scores.vectors):
                    advance(scores, i, share * gram[i], step)
            self.worst = worst_row(self.scores, self.classes, self.worst.phi, &self.values[0])
        cdef vec linear = all_lanes(0)
        for k in range(self.classes):
            linear += self.advance_mu(self.in_turn(k), <vec *> &self.Z.rows[x, 0], step)
        self.linear = sum_of(linear)
        for k in range(self.classes):
            self.follow_signs(self.in_turn(k))

    cdef inline Py_ssize_t in_turn(self, Py_ssize_t k) noexcept nogil:
        """Every other step takes the classes backwards, and so starts with what is still cached."""
        return k if self.steps % 2 else self.classes - 1 - k

    cdef inline vec advance_mu(self, Py_ssize_t c, const vec *row, Step step) noexcept nogil:
        """Move one class of μ. Returns its terms of slope·μ, by the slopes before the step."""
        cdef Motion mu = of_class(self.mu, c)
        cdef double share = self.shares[c]
        cdef vec before, after, slope, linear = all_lanes(0)
        cdef Py_ssize_t word, j, per_word = WORD // LANES
        cdef uint64_t bits
        for word in range(self.crossed.shape[1]):
            bits = 0
            for j in range(word * per_word, min((word + 1) * per_word, mu.vectors)):
                before, slope = mu.position[j], mu.slope[j]
                after = advance(mu, j, share * row[j], step)
                linear += slope * after
                bits |= lanes_crossed(before, after) << (j - word * per_word) * LANES
            self.crossed[c, word] = bits
        return linear

    cdef inline void follow_signs(self, Py_ssize_t c) noexcept nogil:
        """Where μ crossed 0, its slope jumps. Pass that on to slope·μ and to Z·slope.

        Crossings are most frequent with few rows. So the first tile of rows takes each jump at
        once, in registers, and any others take them all together afterwards.
        """
        cdef const double *mu = <double *> of_class(self.mu, c).position
        cdef double *slopes = <double *> of_class(self.mu, c).slope
        cdef const double *tau = &self.tau[c, 0]
        cdef const double *lambda_ = &self.lambda_[c, 0]
        cdef const double *columns = &self.Z.columns[0, 0]
        cdef const double **jumped = <const double **> &self.jumped_columns[0]
        cdef double *jumps = &self.jumps[0]
        cdef double slope, jump, added = 0
        cdef vec *rates = of_class(self.scores, c).slope
        cdef vec first = rates[0], second = rates[1]
        cdef const vec *column
        cdef Py_ssize_t word, j, count = 0, n = self.Z.columns.shape[1]
        cdef uint64_t bits
        for word in range(self.crossed.shape[1]):
            bits = self.crossed[c, word]
            while bits:
                j = word * WORD + first_lane(bits)
                bits &= bits - 1
                slope = copysign(lambda_[j], mu[j]) - tau[j] if mu[j] != 0 else -tau[j]
                jump, column = slope - slopes[j], <vec *> (columns + j * n)
                slopes[j] = slope
                added += jump * mu[j]
                first += jump * column[0]
                second += jump * column[1]
                jumps[count], jumped[count] = jump, <double *> (column + 2)
                count += 1
        self.linear += added
        rates[0], rates[1] = first, second
        add_terms(<double *> (rates + 2), jumped, jumps, count, n - TILE)

    cdef inline void share_out(self) noexcept nogil:
        """S holds the classes whose scores in the worst row lie above φ."""
        cdef const double *scores = <double *> self.scores.position + self.worst.row
        cdef Py_ssize_t c, size = 0, n = self.scores.vectors * LANES
        for c in range(self.classes):
            size += scores[c * n] > self.worst.phi
        cdef double[2] share = [0, 1.0 / size]  # looked up, since a branch would be a coin toss
        for c in range(self.classes):
            self.shares[c] = share[scores[c * n] > self.worst.phi]

    cdef inline bint subgradient_is_zero(self) noexcept nogil:
        cdef const double *slopes = <double *> self.mu.slope
        cdef Py_ssize_t c, j, width = self.mu.vectors * LANES
        for c in range(self.classes):
            for j in range(width):
                if self.shares[c] * self.Z.rows[self.worst.row, j] != -slopes[c * width + j]:
                    return False
        return True


def subgradient(X, tau, lambda_, start, Py_ssize_t max_iter):
    """Minimise f(μ) = 1 − τ·μ + φ(μ) + λ·|μ| from a start. Returns the best μ met, and f there.

    The method has no stopping rule: it takes `max_iter` steps, unless a subgradient is exactly 0.
    """
    X, tau = shaped(X, "X", (None, None)), shaped(tau, "tau", (None, None))
    shape = (len(tau), X.shape[1] + 1)
    check_count("the number of rows", len(X))
    check_count("the number of classes", len(tau))
    check_count("max_iter", max_iter, 0)
    tau, lambda_ = shaped(tau, "tau", shape), shaped(lambda_, "lambda_", shape)
    start = shaped(start, "start", shape)

    cdef Subgradient solver
    cdef Py_ssize_t stop, at_once = 1 + WORK_BETWEEN_SIGNALS // (len(X) * tau.size)
    cdef bint ended = False
    with np.errstate(all="ignore"):  # steps that overflow are never the best
        solver = Subgradient(X, tau, lambda_, start, max_iter)
        while not ended:
            if solver.steps % REFRESH_EVERY == 0:
                solver.refresh()
            stop = solver.steps + min(at_once, REFRESH_EVERY - solver.steps % REFRESH_EVERY)
            with nogil:
                ended = solver.run(stop)
            PyErr_CheckSignals()
        solver.mu_arrays[0] = best = solver.best.base
        solver.refresh()  # so that f comes from μ itself, and not from the updates
    return best[:, :shape[1]].copy(), 1 + solver.linear + solver.worst.phi


# ---- 5. The robust variant ----------------------------------------------------------------------

def surprises(means, s, d2):
    """Σ_j (τ_j − τ→_{j−1})² / F_j for each component, and Σ_j log F_j: all that a likelihood needs.

    This is `forward` where all components share their s and d², given for each task in units of
    the component's own σ². F_j = s_j + s→_{j−1} + d²_j is the variance of the surprise at task j.
    """
    cdef const double[:, ::1] tau = shaped(means, "means", (None, None))
    check_count("the number of tasks", tau.shape[0])
    cdef const double[::1] own = shaped(s, "s", (tau.shape[0],))
    cdef const double[::1] step = shaped(d2, "d2", (tau.shape[0],))
    squares = np.zeros(tau.shape[1])
    cdef double[::1] total = squares, tracked = np.array(tau[0])
    cdef double error = own[0], logs = 0, F, gain, weight, surprise
    cdef Py_ssize_t j, i
    with nogil:
        for j in range(1, tau.shape[0]):
            F = own[j] + error + step[j]
            gain, weight = (error + step[j]) / F, 1 / F
            for i in range(tau.shape[1]):
                surprise = tau[j, i] - tracked[i]
                total[i] += weight * surprise * surprise
                tracked[i] += gain * surprise
            error = gain * own[j]
            logs += log(F)
    return squares, logs


# With the marginal fixed at n rows z_i = [1, x_i] of weights w_i that sum to 1,
#
#     f(μ) = Σ_i w_i ψ(μ z_i) − τ·μ + λ·|μ|     ψ = 1 + φ_x under 0-1 loss, log Σ exp under log loss
#
# The gradient of ψ is a distribution p_i over the classes: the adversary's labels for row i. A
# sweep holds p fixed, and minimises over each component of μ in turn the model
#
#     Σ_i w_i (p_i·Δ_i + |Δ_i|² / 2γ) − τ·μ + λ·|μ|      where Δ_i is the change in row i's scores.
#
# Under log loss that model lies above f for γ = 2, and sweeps take Nesterov's momentum. The 0-1
# loss has corners, so there p answers each sweep by a proximal step: the method of multipliers.

cdef enum:
    FULL_SWEEP_EVERY = 5  # most of μ stays at 0, and the sweeps between pass over those components
    ROUND = 10  # sweeps between two looks at f
    PATIENCE = 4  # rounds in a row without progress that end a solve

cdef double PROGRESS = 1e-4  # the share of f that a round must gain. Its gaps: docs/benchmarks.md
cdef double GAMMA_LOG = 2  # no eigenvalue of the Hessian of log Σ exp exceeds 1/2
cdef double GAMMA_ZERO_ONE = 3  # any would do. Of 0.3 to 30, this took the fewest sweeps


cdef inline vec exp_of(vec x) noexcept nogil:
    """e^x for x ≤ 0, to 1e-14, as (e^(x/64))^64. It stops at e^−40, which 1 cannot feel."""
    cdef vec small = larger(x, all_lanes(-40)) / 64, power = all_lanes(1)
    cdef int k
    for k in reversed(range(1, 11)):  # Taylor's series, by Horner's rule
        power = 1 + power * (small * (1.0 / k))
    for _ in range(6):
        power *= power
    return power


@cython.final
cdef class Descent:
    """One solve. Arrays over the rows are (C, n), padded with rows of no weight."""

    cdef bint log_loss
    cdef Py_ssize_t classes, vectors, sweeps, since_restart
    cdef const double[:, ::1] columns, tau, lambda_
    cdef const double[::1] weights, curvature  # the model's in each column: Σ_i w_i z_ij² / γ
    cdef double gamma
    cdef double[:, ::1] mu, mu_before
    cdef double[:, ::1] scores, scores_before
    cdef double[:, ::1] p
    cdef double[:, ::1] pull  # the model's gradient by the scores: w_i (p_i + Δ_i / γ)

    def __init__(self, X, weights, tau, lambda_, bint log_loss):
        self.log_loss, self.gamma = log_loss, GAMMA_LOG if log_loss else GAMMA_ZERO_ONE
        self.tau, self.lambda_, self.classes = tau, lambda_, len(tau)
        self.columns = columns = columns_of(X)
        self.weights = w = aligned_zeros((columns.shape[1],))
        w[:len(X)] = weights
        self.vectors = len(w) // LANES
        self.curvature = np.einsum("ji,ji,i->j", columns, columns, w) / self.gamma
        self.mu, self.mu_before = np.zeros((2, *tau.shape))
        by_row = aligned_zeros((4, len(tau), len(w)))
        by_row[2], by_row[3] = 1.0 / len(tau), w / len(tau)
        self.scores, self.scores_before, self.p, self.pull = by_row

    cdef void iterate(self) noexcept nogil:
        self.sweep(self.sweeps % FULL_SWEEP_EVERY == 0)
        self.sweeps += 1
        if self.log_loss:
            self.since_restart += 1
            self.extrapolate((self.since_restart - 1.0) / (self.since_restart + 2))
            self.answer_log_loss()
        else:
            self.answer_zero_one()

    cdef void sweep(self, bint full) noexcept nogil:
        """μ_cj ← the soft threshold of (h μ_cj − g) at λ_cj, over h; for the model's g and h."""
        cdef const vec *w = <vec *> &self.weights[0]
        cdef const vec *column
        cdef vec *scores
        cdef vec *pull
        cdef double h, target, change, softened
        cdef Py_ssize_t j, c, i, vectors = self.vectors
        for j in range(self.columns.shape[0]):
            column, h = <vec *> &self.columns[j, 0], self.curvature[j]
            for c in range(self.classes):
                if h == 0 or (self.mu[c, j] == 0 and not full):
                    continue
                scores, pull = <vec *> &self.scores[c, 0], <vec *> &self.pull[c, 0]
                target = h * self.mu[c, j] + self.tau[c, j]
                target -= dot(<double *> pull, <double *> column, vectors * LANES)
                target = copysign(max(fabs(target) - self.lambda_[c, j], 0.0), target) / h
                change = target - self.mu[c, j]
                if change != 0:
                    self.mu[c, j], softened = target, change / self.gamma
                    for i in range(vectors):
                        scores[i] += change * column[i]
                        pull[i] += softened * w[i] * column[i]

    cdef void extrapolate(self, double momentum) noexcept nogil:
        """μ ← μ + momentum · (μ − the μ of the sweep before), and the scores likewise."""
        cdef Py_ssize_t c, j
        cdef double now
        for c in range(self.classes):
            for j in range(self.mu.shape[1]):
                now = self.mu[c, j]
                self.mu[c, j] += momentum * (now - self.mu_before[c, j])
                self.mu_before[c, j] = now
            for j in range(self.scores.shape[1]):
                now = self.scores[c, j]
                self.scores[c, j] += momentum * (now - self.scores_before[c, j])
                self.scores_before[c, j] = now

    cdef void answer_log_loss(self) noexcept nogil:
        """p = softmax(scores)"""
        cdef const vec *scores = <vec *> &self.scores[0, 0]
        cdef vec *pull = <vec *> &self.pull[0, 0]
        cdef vec top, total
        cdef Py_ssize_t i, c, stride = self.vectors
        for i in range(stride):
            top, total = top_score(scores + i, self.classes, stride), all_lanes(0)
            for c in range(self.classes):
                pull[c * stride + i] = exp_of(scores[c * stride + i] - top)
                total += pull[c * stride + i]
            total = (<vec *> &self.weights[0])[i] / total
            for c in range(self.classes):
                pull[c * stride + i] *= total

    cdef void answer_zero_one(self) noexcept nogil:
        """p ← the distribution that maximises p·scores − max_y p_y − γ |p − p_before|² / 2.

        With v = scores + γ p_before, that is (min(v, φ_x(v)) − θ)₊ / γ, where θ makes it sum to 1.
        The next sweep is pulled by 2 p − p_before.
        """
        cdef const vec *scores = <vec *> &self.scores[0, 0]
        cdef vec *p = <vec *> &self.p[0, 0]
        cdef vec *v = <vec *> &self.pull[0, 0]  # as room to work in, and then for the new pull
        cdef vec ceiling, theta, new, w
        cdef double gamma = self.gamma
        cdef Py_ssize_t i, c, at, stride = self.vectors
        for i in range(stride):
            for c in range(self.classes):
                v[c * stride + i] = scores[c * stride + i] + gamma * p[c * stride + i]
            ceiling = level(v + i, self.classes, stride, 1)
            for c in range(self.classes):
                v[c * stride + i] = -larger(-v[c * stride + i], -ceiling)
            theta, w = level(v + i, self.classes, stride, gamma), (<vec *> &self.weights[0])[i]
            for c in range(self.classes):
                at = c * stride + i
                new = larger(v[at] - theta, all_lanes(0)) * (1 / gamma)
                v[at], p[at] = w * (2 * new - p[at]), new

    cdef double objective(self, const double[:, ::1] mu, const double[:, ::1] of_mu) noexcept nogil:
        """f at a μ, given its scores."""
        cdef const vec *scores = <vec *> &of_mu[0, 0]
        cdef vec psi, total
        cdef double f = 0
        cdef Py_ssize_t i, c, j, k, stride = self.vectors
        for i in range(stride):
            if self.log_loss:
                psi, total = top_score(scores + i, self.classes, stride), all_lanes(0)
                for c in range(self.classes):
                    total += exp_of(scores[c * stride + i] - psi)
                for k in range(LANES):
                    f += self.weights[i * LANES + k] * (lane(psi, k) + log(lane(total, k)))
            else:
                psi = 1 + level(scores + i, self.classes, stride, 1)
                f += sum_of((<vec *> &self.weights[0])[i] * psi)
        for c in range(self.classes):
            for j in range(mu.shape[1]):
                f += self.lambda_[c, j] * fabs(mu[c, j]) - self.tau[c, j] * mu[c, j]
        return f


def coordinate_descent(X, weights, tau, lambda_, bint log_loss, Py_ssize_t max_iter):
    """Minimise f(μ) = Σ_i w_i ψ(μ z_i) − τ·μ + λ·|μ| from 0. Returns the best μ met, and f there.

    It ends when f has stopped falling, or after `max_iter` sweeps.
    """
    X, tau = shaped(X, "X", (None, None)), shaped(tau, "tau", (None, None))
    shape = (len(tau), X.shape[1] + 1)
    check_count("the number of rows", len(X))
    check_count("the number of classes", len(tau))
    check_count("max_iter", max_iter, 0)
    cdef Descent solver = Descent(
        X, shaped(weights, "weights", (len(X),)), shaped(tau, "tau", shape),
        shaped(lambda_, "lambda_", shape), log_loss)

    # Under log loss f is taken before the momentum, where the sweep has left exact zeros.
    cdef double[:, ::1] mu = solver.mu_before if log_loss else solver.mu
    cdef double[:, ::1] scores = solver.scores_before if log_loss else solver.scores
    cdef double f, lowest = solver.objective(mu, scores)
    cdef Py_ssize_t idle = 0
    best = np.array(mu)
    while solver.sweeps < max_iter and idle < PATIENCE:
        with nogil:
            solver.iterate()
        PyErr_CheckSignals()
        if solver.sweeps % ROUND and solver.sweeps < max_iter:
            continue
        f = solver.objective(mu, scores)
        idle = 0 if f < lowest * (1 - PROGRESS) else idle + 1
        if f < lowest:
            best, lowest = np.array(mu), f
        else:
            solver.since_restart = 0  # the momentum has overshot
    return best, lowest
