# The argument checks that all loops share, so this file comes first. A loop reads contiguous
# arrays, and checks their shapes itself because it does not check bounds.

import numpy as np


cdef object floats(array, str name, int ndim):
    """The array as aligned, contiguous float64, copied only if it has to be."""
    array = np.asarray(array, dtype=np.float64, order="C")
    if array.ndim != ndim:
        raise ValueError(f"{name} must have {ndim} dimensions, not {array.ndim}")
    return array if array.flags.aligned else array.copy()


cdef object shaped(array, str name, tuple shape):
    """As `floats`, for an array whose shape is known."""
    array = floats(array, name, len(shape))
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {array.shape}")
    return array


cdef at_least(Py_ssize_t value, str name, Py_ssize_t lowest):
    if value < lowest:
        raise ValueError(f"{name} must be at least {lowest}, not {value}")


cdef object typed(array, str name, dtype, tuple shape):
    """The array as an aligned, contiguous `dtype`. A size of None in `shape` allows any."""
    array = np.asarray(array, dtype=dtype, order="C")
    if array.ndim != len(shape):
        raise ValueError(f"{name} must have {len(shape)} dimensions, not {array.ndim}")
    for size, wanted in zip(array.shape, shape):
        if wanted is not None and size != wanted:
            raise ValueError(f"{name} must have shape {shape}, not {array.shape}")
    return array if array.flags.aligned else array.copy()


cdef const Py_ssize_t[::1] indices(array, str name, size, Py_ssize_t stop):
    """Whole numbers that may index an axis of length `stop`."""
    cdef const Py_ssize_t[::1] values = typed(array, name, np.intp, (size,))
    cdef Py_ssize_t i
    for i in range(values.shape[0]):
        if not 0 <= values[i] < stop:
            raise ValueError(f"{name} must hold whole numbers from 0 to {stop - 1}")
    return values
