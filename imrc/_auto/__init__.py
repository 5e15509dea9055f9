"""`AutoIMRC`: a ridge rule on the class indicators whose coefficients drift. See docs/autoimrc.md.

Data flows one way:

    sample, scales   which rows are learned, and how they are measured
    tuning, memory   the variances, memories and relevances, and what they mean over time
    covariance       one covariance over rows and time
    search           the tuning and its `seasons`, by the `prior` and the `likelihood` of `blocks`
    posterior        the solve, on `centres`, with `evidence` and `factor`; it grows task by task
    local            the exact correction near one task, and leaving rows out
    calibration      from scores to probabilities
    rule             one task's classifier: its `expansion`, `reasons` and `borrowing`
    learner          when to extend, rebuild or tune again, over which `windows` and `breaks`,
                     as kept in its epochs
"""
