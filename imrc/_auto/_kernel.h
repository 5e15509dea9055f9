/* AutoIMRC's covariance between n rows and m points, and its gradient, in single precision:
 *
 *     covariance(i, j) = v₀ + v₁·(product + matched) + v₂·k + v₃·k⁴,  k = exp(−min(distance, CAP))
 *     distance = Σ_numbers rate·|rank − rank'| + Σ_codes rate·[code ≠ code']
 *     matched  = Σ_codes gain·[code = code']
 *
 * The product, of the numbers' values, is given. A row's result depends on that row alone, and sums
 * run in a fixed order, so results repeat exactly.
 */
#include <math.h>

#include "_vectors.h"

enum { T_CONSTANT, T_LINEAR, T_BROAD, T_NARROW, TERMS };
enum { CAP = 10 }; /* so that products of fourth powers stay normal numbers, which are fast */

/* Points go 64 at a time: their running sums then fill four AVX-512 or eight AVX2 registers,
 * and a tile of a thousand dimensions stays in the second-level cache. */
enum { TILE = 64 };
#define FOR_TILE(step) SIMD_FOR(l, 16) { step(l); step(l + 16); step(l + 32); step(l + 48); }

typedef struct {
    ptrdiff_t n, m, dimensions;
    const float *rows;     /* n × dimensions */
    const float *tiles;    /* the points: tiles × dimensions × TILE, padded with zeros */
    ptrdiff_t numbers;     /* the first dimensions hold ranks, and the others codes */
    const float *rates, *gains;
    const float *in_time;  /* times × TERMS × m */
    const ptrdiff_t *when; /* row i has v = in_time[when[i]] */
} Pairs;

/* k, to 1e-6. With x = n·log 2 − r and |r| ≤ (log 2)/2, e^−x is 2^−n times a series in r. */
INLINE float decay(float x) {
    /* Floats of one sign are ordered as their bits are, and an integer minimum needs no branch. */
    union { float value; int32_t bits; } capped = {x}, cap = {CAP}, power;
    capped.bits = capped.bits < cap.bits ? capped.bits : cap.bits;
    const int32_t n = (int32_t)(capped.value * 1.44269504f + 0.5f);
    const float r = n * 0.693147181f - capped.value;
    const float series = 1.f / 24 + r * (1.f / 120 + r * (1.f / 720));
    power.bits = (127 - n) << 23;
    return power.value * (1 + r * (1 + r * (0.5f + r * (1.f / 6 + r * series))));
}

/* Row i against the tile of points from `first` on. */
INLINE void compare(Pairs p, ptrdiff_t i, ptrdiff_t first, float *restrict distance,
                    float *restrict matched) {
    const float *own = p.rows + i * p.dimensions, *other = p.tiles + first * p.dimensions;
    ptrdiff_t k = 0;
#define CLEAR(j) distance[j] = matched[j] = 0
#define ADD_NUMBER(j) distance[j] += rate * fabsf(x - other[j])
#define ADD_CODE(j) distance[j] += x == other[j] ? 0 : rate, matched[j] += x == other[j] ? gain : 0
    FOR_TILE(CLEAR)
    for (; k < p.numbers; k++, other += TILE) {
        const float x = own[k], rate = p.rates[k];
        FOR_TILE(ADD_NUMBER)
    }
    for (; k < p.dimensions; k++, other += TILE) {
        const float x = own[k], rate = p.rates[k], gain = p.gains[k];
        FOR_TILE(ADD_CODE)
    }
}

/* K comes with the products and leaves with the covariances; with `lower`, up to the diagonal. */
WIDEST void fill(Pairs p, int lower, float *K) {
    for (ptrdiff_t first = 0; first < p.m; first += TILE)
        for (ptrdiff_t i = lower ? first : 0; i < p.n; i++) {
            const float *v = p.in_time + p.when[i] * TERMS * p.m + first;
            const ptrdiff_t width = at_most(p.m - first, TILE);
            float distance[TILE], matched[TILE], *out = K + i * p.m + first;
            compare(p, i, first, distance, matched);
            SIMD_FOR(j, width) {
                const float k = decay(distance[j]), k4 = (k * k) * (k * k);
                out[j] = v[T_CONSTANT * p.m + j] + v[T_LINEAR * p.m + j] * (out[j] + matched[j]) +
                         v[T_BROAD * p.m + j] * k + v[T_NARROW * p.m + j] * k4;
            }
        }
}

/* scores[i, c] = Σ_j covariance(i, j)·dual[c, j], with no products. `block` holds TILE × m. */
WIDEST void score(Pairs p, const float *dual, ptrdiff_t classes, float *block, double *scores) {
    for (ptrdiff_t left = p.n; left; left -= p.n, p.rows += p.n * p.dimensions, p.when += p.n) {
        p.n = at_most(left, TILE);
        memset(block, 0, p.n * p.m * sizeof *block);
        fill(p, 0, block);
        for (ptrdiff_t i = 0; i < p.n; i++)
            for (ptrdiff_t c = 0; c < classes; c++) {
                const float *a = block + i * p.m, *b = dual + c * p.m;
                float lanes[32] = {0};
                double total = 0;
                ptrdiff_t j = 0;
                for (; j + 32 <= p.m; j += 32) SIMD_FOR(l, 32) lanes[l] += a[j + l] * b[j + l];
                SIMD_FOR(l, p.m - j) lanes[l] += a[j + l] * b[j + l];
                SIMD_FOR(l, 16) lanes[l] += lanes[l + 16];
                for (int l = 0; l < 8; l++) total += lanes[l] + lanes[l + 8];
                *scores++ = total;
            }
    }
}

/* The gradients of Σ_{j ≤ i} W[i, j]·covariance(i, j), where the rows are the points. `linear`
 * comes with the products, and leaves with the gradient by them. The others are added to by_time,
 * shaped as in_time, and to by_rate and by_gain, which are dimensions × 16 partial sums. */
WIDEST void differentiate(Pairs p, const float *W, float *linear, float *by_time, float *by_rate,
                          float *by_gain) {
    const ptrdiff_t n = p.n;
    for (ptrdiff_t first = 0; first < n; first += TILE)
        for (ptrdiff_t i = first; i < n; i++) {
            const ptrdiff_t width = at_most(i + 1 - first, TILE), at = p.when[i] * TERMS * n;
            const float *v = p.in_time + at + first, *w = W + i * n + first;
            float *by_v = by_time + at + first, *dots = linear + i * n + first;
            float distance[TILE], matched[TILE], by_distance[TILE] = {0}, by_linear[TILE] = {0};
            compare(p, i, first, distance, matched);
            SIMD_FOR(j, width) {
                const float k = decay(distance[j]), k4 = (k * k) * (k * k);
                by_v[T_CONSTANT * n + j] += w[j];
                by_v[T_LINEAR * n + j] += w[j] * (dots[j] + matched[j]);
                by_v[T_BROAD * n + j] += w[j] * k;
                by_v[T_NARROW * n + j] += w[j] * k4;
                by_distance[j] = -w[j] * (v[T_BROAD * n + j] * k + 4 * v[T_NARROW * n + j] * k4);
                dots[j] = by_linear[j] = w[j] * v[T_LINEAR * n + j];
            }
            const float *own = p.rows + i * p.dimensions, *other = p.tiles + first * p.dimensions;
            ptrdiff_t k = 0;
#define BY_NUMBER(j) by_rate[16 * k + l] += by_distance[j] * fabsf(x - other[j])
#define BY_CODE(j) by_rate[16 * k + l] += (x == other[j] ? 0.f : 1.f) * by_distance[j], \
                   by_gain[16 * k + l] += (x == other[j] ? 1.f : 0.f) * by_linear[j]
            for (; k < p.numbers; k++, other += TILE) {
                const float x = own[k];
                FOR_TILE(BY_NUMBER)
            }
            for (; k < p.dimensions; k++, other += TILE) {
                const float x = own[k];
                FOR_TILE(BY_CODE)
            }
        }
    for (ptrdiff_t i = 0; i < n; i++)
        memset(linear + i * n + i + 1, 0, (n - i - 1) * sizeof *linear);
}

/* Turn a symmetric A's lower triangle into M = L⁻¹, for its Cholesky factor L, by elimination
 * on [A | I]. Both halves fit in A: after step p, columns up to p hold I's, and the others A's.
 * A row whose pivot is at most `least` follows from the rows before it. Its row of M is zero. */
WIDEST void eliminate(double *A, ptrdiff_t n, double least) {
    for (ptrdiff_t i = 0; i < n; i++)
        for (ptrdiff_t j = 0; j < i; j++) A[j * n + i] = A[i * n + j];
    for (ptrdiff_t p = 0; p < n; p++) {
        double *pivot = A + p * n;
        const double scale = pivot[p] > least ? 1 / sqrt(pivot[p]) : 0;
        pivot[p] = 1;
        SIMD_FOR(j, n) pivot[j] *= scale;
        for (ptrdiff_t i = p + 1; i < n; i++) A[i * n + p] = 0;
        for (ptrdiff_t i = p + 1; i < n; i++) {
            const double share = pivot[i]; /* L[i, p], by symmetry */
            SIMD_FOR(j, n) A[i * n + j] -= share * pivot[j];
        }
        memset(pivot + p + 1, 0, (n - p - 1) * sizeof *A);
    }
}
