# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
# cython: initializedcheck=False, auto_pickle=False
"""Stateless compiled loops. Each has a NumPy twin of the same name in `imrc._reference`."""

include "_loops/arguments.pxi"    # conversion and shape checks
include "_loops/moments.pxi"      # τ and s of one task
include "_loops/tracking.pxi"     # d², and τ and s along the tasks
include "_loops/phi.pxi"          # φ of each row
include "_loops/subgradient.pxi"  # the accelerated subgradient solver
include "_loops/scores.pxi"       # linear scores, and the class that wins

include "_loops/ranks.pxi"        # AutoIMRC: the ranks of numbers
include "_loops/covariance.pxi"   # AutoIMRC: the covariance, its gradient and its factors
