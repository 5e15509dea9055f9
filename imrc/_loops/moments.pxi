# τ and s of one task. Needs arguments.pxi.
#
# With weights w that sum to W, and n = W² / Σ w² effective rows,
#
#     τ = Σ w Φ / W        s = Σ w (Φ − τ)² / (W (n − 1))
#
# which for equal weights are the sample mean and σ² / n. One row has s = 0.


def moments(X, y, weights, Py_ssize_t n_classes):
    """The weighted mean τ of Φ and its squared error s, each (classes, features + 1)."""
    cdef const double[:, ::1] rows = floats(X, "X", 2)
    at_least(rows.shape[0], "the number of rows", 1)
    cdef const Py_ssize_t[::1] codes = indices(y, "y", rows.shape[0], n_classes)
    cdef const double[::1] w = shaped(weights, "weights", (rows.shape[0],))

    shape = (n_classes, rows.shape[1] + 1)
    tau, s = np.zeros(shape), np.zeros(shape)
    cdef double[:, ::1] mean = tau, scatter = s
    cdef double total = 0, squares = 0
    cdef Py_ssize_t i
    with nogil:
        for i in range(w.shape[0]):
            total += w[i]
            squares += w[i] * w[i]
        class_moments(rows, codes, w, mean, scatter)
        pool_with_zeros(mean, scatter, total * total / squares)
    return tau, s


cdef void class_moments(
    const double[:, ::1] X, const Py_ssize_t[::1] y, const double[::1] w,
    double[:, ::1] mean, double[:, ::1] scatter,
) noexcept nogil:
    """Welford's mean and Σ w (x − mean)² by class. Column 0 of `mean` sums the class's weights."""
    cdef Py_ssize_t i, j, c
    cdef double share, kept, deviation
    for i in range(X.shape[0]):
        if w[i] == 0:
            continue
        c = y[i]
        mean[c, 0] += w[i]
        share = w[i] / mean[c, 0]
        kept = w[i] * (1 - share)
        for j in range(X.shape[1]):
            deviation = X[i, j] - mean[c, j + 1]
            mean[c, j + 1] += share * deviation
            scatter[c, j + 1] += kept * deviation * deviation


cdef void pool_with_zeros(double[:, ::1] mean, double[:, ::1] scatter, double n) noexcept nogil:
    """Turn class moments into τ and s: a class's block of Φ is zero on all other rows.

    A class of weight V among zeros of weight W − V gains V (W − V) / W · mean² in scatter.
    """
    cdef Py_ssize_t c, j
    cdef double total = 0, own, between, freedom = n - 1 if n > 1 else 1
    for c in range(mean.shape[0]):
        total += mean[c, 0]
    for c in range(mean.shape[0]):
        own = mean[c, 0]
        mean[c, 0] = 1  # the constant feature
        for j in range(mean.shape[1]):
            between = own * (total - own) / total * mean[c, j] * mean[c, j]
            scatter[c, j] = (scatter[c, j] + between) / (total * freedom)
            mean[c, j] *= own / total
