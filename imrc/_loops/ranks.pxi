# Numbers as AutoIMRC's covariance sees them. Needs arguments.pxi.

cdef enum:
    KNOTS = 127  # 2⁷ − 1, so that a search is seven halvings with no branch
    ROWS_AT_ONCE = 64  # whose cache lines serve several columns before they are dropped


def ranks(X, knots):
    """Where each value of X, rows × columns, stands among the knots of its column, as float32.

    `knots` is columns × 127, in rising order. A rank is (knots below − knots above) / 256, so it
    lies within ±½ and only changes its sign when the column does.
    """
    cdef const double[:, ::1] rows = floats(X, "X", 2)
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
