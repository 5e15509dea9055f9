# Checking rows, their linear scores, and the class that wins. Needs arguments.pxi.

cdef extern from "scores.h" nogil:
    bint all_within(const double *values, Py_ssize_t count, double limit)
    void score_rows(
        const double *X, Py_ssize_t n, Py_ssize_t d, const double *coef, const double *intercept,
        Py_ssize_t classes, double *out)


def first_beyond(X, double limit):
    """The flat position of the first value that is NaN or beyond ±limit, and −1 if none is."""
    cdef const double[:, ::1] rows = floats(X, "X", 2)
    cdef const double *values = &rows[0, 0]
    cdef Py_ssize_t position = -1
    with nogil:
        if not all_within(values, rows.shape[0] * rows.shape[1], limit):
            position = 0
            while -limit <= values[position] <= limit:
                position += 1
    return position


def linear_scores(X, coef, intercept):
    """X @ coef.T + intercept."""
    cdef const double[:, ::1] rows = floats(X, "X", 2)
    cdef const double[::1] constants = floats(intercept, "intercept", 1)
    cdef Py_ssize_t n = rows.shape[0], d = rows.shape[1], classes = constants.shape[0]
    cdef const double[:, ::1] weights = shaped(coef, "coef", (classes, d))
    scores = np.empty((n, classes))
    cdef double[:, ::1] out = scores
    with nogil:
        score_rows(&rows[0, 0], n, d, &weights[0, 0], &constants[0], classes, &out[0, 0])
    return scores


def best_class(scores):
    """The column of each row's highest score, the first of any that tie."""
    cdef const double[:, ::1] rows = floats(scores, "scores", 2)
    at_least(rows.shape[1], "the number of classes", 1)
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
