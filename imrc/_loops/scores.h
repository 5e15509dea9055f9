/* Linear scores. A row's result does not depend on the rows around it. */
#include <math.h>

#include "dispatch.h"

#define NARROW 11 /* features, up to which summing across a row's lanes costs more than the row */

/* Whether every value lies within ±limit; NaN does not. */
DISPATCHED int all_within(const double *values, ptrdiff_t count, double limit) {
    long long beyond = 0;
#pragma omp simd reduction(| : beyond)
    for (ptrdiff_t i = 0; i < count; i++) beyond |= !(fabs(values[i]) <= limit);
    return !beyond;
}

/* out[0 .. classes) = x · coef + intercept, for 1, 2 or 4 classes that share each load of x. */
INLINE void score_block(const double *x, const double *coef, const double *intercept, ptrdiff_t d,
                        const int classes, double *out) {
    double sum[4][4] = {{0}}; /* by class and lane, over the features that fill four lanes */
    double rest[4] = {0};     /* by class, over the features left over */
    ptrdiff_t j = 0;
    for (; j + 4 <= d; j += 4)
        for (int c = 0; c < classes; c++)
#pragma omp simd
            for (int lane = 0; lane < 4; lane++) sum[c][lane] += x[j + lane] * coef[c * d + j + lane];
    for (; j < d; j++)
        for (int c = 0; c < classes; c++) rest[c] += x[j] * coef[c * d + j];
    for (int c = 0; c < classes; c++)
        out[c] = (sum[c][0] + sum[c][2]) + (sum[c][1] + sum[c][3]) + rest[c] + intercept[c];
}

/* The same for narrow rows, eight at a time, which saves summing across each row's lanes. */
INLINE void score_narrow(const double *X, ptrdiff_t n, ptrdiff_t d, const double *coef,
                         const double *intercept, ptrdiff_t classes, double *out) {
    for (ptrdiff_t first = 0; first < n; first += 8, X += 8 * d, out += 8 * classes) {
        const ptrdiff_t count = n - first < 8 ? n - first : 8;
        double columns[NARROW][8];
        for (ptrdiff_t j = 0; j < d; j++)
            if (count == 8)
                for (int i = 0; i < 8; i++) columns[j][i] = X[i * d + j];
            else
                for (int i = 0; i < 8; i++) columns[j][i] = i < count ? X[i * d + j] : 0;
        for (ptrdiff_t c = 0; c < classes; c++) {
            double sum[8] = {0};
            for (ptrdiff_t j = 0; j < d; j++)
#pragma omp simd
                for (int i = 0; i < 8; i++) sum[i] += columns[j][i] * coef[c * d + j];
            for (ptrdiff_t i = 0; i < count; i++) out[i * classes + c] = sum[i] + intercept[c];
        }
    }
}

/* out (n, classes) = X (n, d) @ coef (classes, d).T + intercept. */
DISPATCHED void score_rows(const double *X, ptrdiff_t n, ptrdiff_t d, const double *coef,
                           const double *intercept, ptrdiff_t classes, double *out) {
    if (d <= NARROW) {
        score_narrow(X, n, d, coef, intercept, classes, out);
        return;
    }
    for (ptrdiff_t i = 0; i < n; i++, X += d, out += classes) {
        ptrdiff_t c = 0;
        for (; c + 4 <= classes; c += 4) score_block(X, coef + c * d, intercept + c, d, 4, out + c);
        for (; c + 2 <= classes; c += 2) score_block(X, coef + c * d, intercept + c, d, 2, out + c);
        if (c < classes) score_block(X, coef + c * d, intercept + c, d, 1, out + c);
    }
}
