/* The recursions for τ, s and d²: the Kalman filter and smoother of a random walk.
 *
 * Arrays are (k tasks, m components), task by task, and components never mix. s is the squared
 * error of τ, and d2[j] is the variance of the step from task j − 1 to task j.
 */
#include <string.h>

#include "dispatch.h"

/* d²_j = the mean of the last `window` values of (τ_l − τ_{l−1})², l ≤ j, and 0 for the first task.
 * Each window is summed afresh: a running sum would keep the rounding error of a large jump. */
DISPATCHED void mean_change(const double *tau, ptrdiff_t k, ptrdiff_t m, ptrdiff_t window,
                            double *d2)
{
    for (ptrdiff_t j = 0; j < k; j++) {
        ptrdiff_t steps = j < window ? j : window;
        double *out = d2 + j * m;
        memset(out, 0, m * sizeof(double));
        for (ptrdiff_t l = j - steps; l < j; l++) {
            const double *before = tau + l * m, *after = before + m;
            double weight = 1.0 / steps;
#pragma omp simd
            for (ptrdiff_t i = 0; i < m; i++)
                out[i] += weight * (after[i] - before[i]) * (after[i] - before[i]);
        }
    }
}

/* τ and s, from some task on. */
typedef struct {
    double *tau, *s;
} estimates;

INLINE estimates of_task(estimates all, ptrdiff_t j, ptrdiff_t m)
{
    return (estimates){all.tau + j * m, all.s + j * m};
}

/* Fuse a task's estimate, in place, with that of a neighbour which lies a step of d² away:
 *
 *     P = s' + d²,   gain = s / (s + P),   τ ← τ + gain · (τ' − τ),   s ← gain · P
 *
 * An estimate with s = 0 is kept as it is, and rounding never lets s grow. */
INLINE void borrow(estimates own, estimates neighbour, const double *d2, ptrdiff_t m)
{
#pragma omp simd
    for (ptrdiff_t i = 0; i < m; i++) {
        double s = own.s[i], predicted = neighbour.s[i] + d2[i];
        double gain = s / (s > 0 ? s + predicted : 1), fused = gain * predicted;
        own.tau[i] += gain * (neighbour.tau[i] - own.tau[i]);
        own.s[i] = fused < s ? fused : s;
    }
}

/* Turn each task's own estimate into its forward one. */
DISPATCHED void track_forward(estimates tasks, const double *d2, ptrdiff_t k, ptrdiff_t m)
{
    for (ptrdiff_t j = 1; j < k; j++)
        borrow(of_task(tasks, j, m), of_task(tasks, j - 1, m), d2 + j * m, m);
}

/* Turn each task's own estimate into its backward one, and its forward one into the smoothed:
 * both borrow from the backward estimate of the next task. */
DISPATCHED void track_backward(estimates own, estimates forward, const double *d2, ptrdiff_t k,
                               ptrdiff_t m)
{
    for (ptrdiff_t j = k - 2; j >= 0; j--) {
        estimates next = of_task(own, j + 1, m);
        borrow(of_task(forward, j, m), next, d2 + (j + 1) * m, m);
        borrow(of_task(own, j, m), next, d2 + (j + 1) * m, m);
    }
}
