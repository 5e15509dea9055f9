# φ of each row. Needs arguments.pxi.

cdef extern from "phi.h" nogil:
    double best_set(const double *score, Py_ssize_t classes, Py_ssize_t *order, Py_ssize_t *size)


def phi(scores):
    """φ_x of each row of scores: the highest (Σ_S score − 1) / |S| over sets S of classes."""
    cdef const double[:, ::1] rows = floats(scores, "scores", 2)
    at_least(rows.shape[1], "the number of classes", 1)
    values = np.empty(rows.shape[0])
    cdef double[::1] out = values
    cdef Py_ssize_t[::1] order = np.empty(rows.shape[1], np.intp)
    cdef Py_ssize_t i, size
    with nogil:
        for i in range(rows.shape[0]):
            out[i] = best_set(&rows[i, 0], rows.shape[1], &order[0], &size)
    return values
