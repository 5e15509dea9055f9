# d², and τ and s along the tasks. All arrays are (tasks, components). Needs arguments.pxi.

cdef extern from "tracking.h" nogil:
    ctypedef struct estimates:
        double *tau
        double *s
    void mean_change(const double *tau, Py_ssize_t k, Py_ssize_t m, Py_ssize_t window, double *d2)
    void track_forward(estimates tasks, const double *d2, Py_ssize_t k, Py_ssize_t m)
    void track_backward(
        estimates own, estimates forward, const double *d2, Py_ssize_t k, Py_ssize_t m)


cdef estimates as_estimates(double[:, ::1] tau, double[:, ::1] s) noexcept nogil:
    return estimates(&tau[0, 0], &s[0, 0])


def change(tau, Py_ssize_t window):
    """d² of each task: the mean of the last `window` squared steps of τ, and 0 for the first."""
    tau = floats(tau, "tau", 2)
    at_least(window, "window", 1)
    d2 = np.empty(tau.shape)
    cdef const double[:, ::1] means = tau
    cdef double[:, ::1] out = d2
    with nogil:
        mean_change(&means[0, 0], means.shape[0], means.shape[1], window, &out[0, 0])
    return d2


def forward(tau, s, d2):
    """τ and s of each task, learnt from it and the tasks before it."""
    tau = floats(tau, "tau", 2).copy()
    s = shaped(s, "s", tau.shape).copy()
    cdef const double[:, ::1] steps = shaped(d2, "d2", tau.shape)
    cdef estimates tasks = as_estimates(tau, s)
    with nogil:
        track_forward(tasks, &steps[0, 0], steps.shape[0], steps.shape[1])
    return tau, s


def smooth(tau, s, d2):
    """τ and s of each task, learnt from all tasks."""
    smoothed = forward(tau, s, d2)  # which checks the shapes
    tau, s = floats(tau, "tau", 2).copy(), floats(s, "s", 2).copy()
    cdef const double[:, ::1] steps = floats(d2, "d2", 2)
    cdef estimates own = as_estimates(tau, s), both = as_estimates(smoothed[0], smoothed[1])
    with nogil:
        track_backward(own, both, &steps[0, 0], steps.shape[0], steps.shape[1])
    return smoothed
