# The solver of the 0-1 minimax problem. subgradient/steps.h has the method. Needs arguments.pxi.

from cpython.exc cimport PyErr_CheckSignals
from libc.string cimport memcpy

cdef extern from "subgradient/prepare.h" nogil:
    ctypedef struct design:
        Py_ssize_t n, width
    ctypedef struct solver:
        design Z
        double *best
        double lowest
    ctypedef int (*solve_pointer "solve_function *")(solver *s, Py_ssize_t count) noexcept
    solve_pointer solver_for(const char *name)
    Py_ssize_t lay_out(solver *s, Py_ssize_t rows, Py_ssize_t d, Py_ssize_t classes, double *memory)
    void load_rows(design *Z, const double *X)
    void load_problem(
        solver *s, const double *tau, const double *lambda_, const double *start,
        Py_ssize_t max_steps)

# Those that this processor has, the fastest first.
_INSTRUCTION_SETS = tuple([
    name for name in ("avx512", "avx2", "baseline", "scalar") if solver_for(name.encode()) != NULL
])


def subgradient(X, tau, lambda_, start, max_iter):
    """Minimise f(μ) = 1 − τ·μ + φ(μ) + λ·|μ|; return the best μ met, and f there.

    X is (rows, d). τ, λ, `start` and μ are (classes, d + 1), the constant first. φ(μ) is the
    largest `phi` of the rows' scores. The method has no stopping rule: it takes `max_iter` steps,
    unless it meets a subgradient of exactly zero.
    """
    return _subgradient_on(_INSTRUCTION_SETS[0], X, tau, lambda_, start, max_iter)


def _subgradient_on(str instructions, X, tau, lambda_, start, Py_ssize_t max_iter):
    """As `subgradient`, on one of `_INSTRUCTION_SETS`, so that each can be tested and timed."""
    cdef solve_pointer solve = solver_for(instructions.encode())
    if solve == NULL:
        raise ValueError(f"instructions must be one of {_INSTRUCTION_SETS}, not {instructions!r}")
    X, tau = floats(X, "X", 2), floats(tau, "tau", 2)
    shape = (len(tau), X.shape[1] + 1)
    at_least(len(X), "the number of rows", 1)
    at_least(len(tau), "the number of classes", 1)
    at_least(max_iter, "max_iter", 0)
    cdef const double[:, ::1] rows = X, means = shaped(tau, "tau", shape)
    cdef const double[:, ::1] widths = shaped(lambda_, "lambda_", shape)
    cdef const double[:, ::1] origin = shaped(start, "start", shape)
    cdef Py_ssize_t n = rows.shape[0], d = rows.shape[1], classes = means.shape[0]

    cdef solver s
    cdef double[::1] memory = np.empty(lay_out(&s, n, d, classes, NULL))
    lay_out(&s, n, d, classes, &memory[0])
    # Look for Ctrl-C after at most about 2^28 multiplications: a small part of a second. The
    # 4096 stands for the fixed cost of a step.
    cdef Py_ssize_t batch = 1 + (1 << 28) // (classes * s.Z.n * s.Z.width + 4096)
    with nogil:
        load_rows(&s.Z, &rows[0, 0])
        load_problem(&s, &means[0, 0], &widths[0, 0], &origin[0, 0], max_iter)
        while not solve(&s, batch):
            with gil:
                PyErr_CheckSignals()

    mu = np.empty(shape)
    cdef double[:, ::1] out = mu
    cdef Py_ssize_t c
    for c in range(classes):
        memcpy(&out[c, 0], s.best + c * s.Z.width, (d + 1) * sizeof(double))
    return mu, s.lowest
