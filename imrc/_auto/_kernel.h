/* AutoIMRC's covariance between rows and centres, and its gradient, in single precision.
 *
 * A matrix of pairs is rows × centres. The centres' places are stored columns × centres, so that
 * a vector register holds one column of many centres. A row's result depends on that row alone,
 * and sums run in a fixed order, so results repeat exactly.
 */
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __GNUC__
#define INLINE static inline __attribute__((always_inline))
#else
#define INLINE static inline
#endif

#define SIMD_FOR(i, n) _Pragma("omp simd") for (ptrdiff_t i = 0; i < (n); i++)

/* A WIDEST function is compiled for AVX-512, AVX2 and the baseline. glibc's loader picks one. */
#if defined(__x86_64__) && defined(__GLIBC__) && __GNUC__ >= 12 && !defined(__clang__)
#define WIDEST __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default"))) static
#else
#define WIDEST static
#endif

enum { T_CONSTANT, T_LINEAR, T_BROAD, T_NARROW, TERMS };

/* Centres go 64 at a time: their running sums then fill four AVX-512 or eight AVX2 registers,
 * and a tile of a thousand columns stays in the second-level cache. */
enum { TILE = 64 };
#define FOR_TILE(step) SIMD_FOR(l, 16) { step(l); step(l + 16); step(l + 32); step(l + 48); }

typedef struct {
    ptrdiff_t rows, centres, columns;
    ptrdiff_t numbers;       /* the first columns hold ranks, and the others codes */
    const float *of_rows;    /* rows × columns */
    const float *of_centres; /* tiles × columns × TILE, padded with zeros */
    const float *rates;      /* what a unit of distance in each column adds to the distance */
    const float *gains;      /* what an equal code in each column adds to the linear term */
} Pairs;

INLINE ptrdiff_t at_most(ptrdiff_t a, ptrdiff_t b) { return a < b ? a : b; }

/* e^−x for x ≥ 0, to 1e-6. With x = n·log 2 − r and |r| ≤ (log 2)/2, it is 2^−n times a
 * series in r. It stops at e^−10, so that products of fourth powers stay normal numbers, which are
 * fast. */
INLINE float decay(float x) {
    /* Floats of one sign are ordered as their bits are, and an integer minimum needs no branch. */
    union { float value; int32_t bits; } capped = {x}, ten = {10}, power;
    capped.bits = capped.bits < ten.bits ? capped.bits : ten.bits;
    const int32_t n = (int32_t)(capped.value * 1.44269504f + 0.5f);
    const float r = n * 0.693147181f - capped.value;
    const float series = 1.f / 24 + r * (1.f / 120 + r * (1.f / 720));
    power.bits = (127 - n) << 23;
    return power.value * (1 + r * (1 + r * (0.5f + r * (1.f / 6 + r * series))));
}

/* Row i against the tile of centres from `first` on:
 *     distance = Σ_numbers rate·|rank − rank'| + Σ_codes rate·[code ≠ code']
 *     matched  = Σ_codes gain·[code = code'] */
INLINE void compare(Pairs p, ptrdiff_t i, ptrdiff_t first, float *restrict distance,
                    float *restrict matched) {
    const float *own = p.of_rows + i * p.columns, *other = p.of_centres + first * p.columns;
    ptrdiff_t k = 0;
#define CLEAR(j) distance[j] = matched[j] = 0
#define ADD_NUMBER(j) distance[j] += rate * fabsf(place - other[j])
#define ADD_CODE(j) \
    distance[j] += place == other[j] ? 0 : rate, matched[j] += place == other[j] ? gain : 0
    FOR_TILE(CLEAR)
    for (; k < p.numbers; k++, other += TILE) {
        const float place = own[k], rate = p.rates[k];
        FOR_TILE(ADD_NUMBER)
    }
    for (; k < p.columns; k++, other += TILE) {
        const float place = own[k], rate = p.rates[k], gain = p.gains[k];
        FOR_TILE(ADD_CODE)
    }
}

/* A pair's covariance. v is TERMS × centres: each term's variance times its memory of the lag. */
INLINE float mixed(const float *v, ptrdiff_t centres, ptrdiff_t j, float linear, float distance) {
    const float k = decay(distance), k4 = (k * k) * (k * k);
    return v[T_CONSTANT * centres + j] + v[T_LINEAR * centres + j] * linear +
           v[T_BROAD * centres + j] * k + v[T_NARROW * centres + j] * k4;
}

/* K comes with the products of the numbers' values, and leaves with the covariances. Row i has
 * v = in_time[when[i]]. With `lower`, the tiles above the diagonal are left as they are. */
WIDEST void fill_covariances(Pairs p, const float *in_time, const ptrdiff_t *when, int lower,
                             float *K) {
    for (ptrdiff_t first = 0; first < p.centres; first += TILE)
        for (ptrdiff_t i = lower ? first : 0; i < p.rows; i++) {
            const float *v = in_time + when[i] * TERMS * p.centres + first;
            const ptrdiff_t width = at_most(p.centres - first, TILE);
            float distance[TILE], matched[TILE], *out = K + i * p.centres + first;
            compare(p, i, first, distance, matched);
            SIMD_FOR(j, width) out[j] = mixed(v, p.centres, j, out[j] + matched[j], distance[j]);
        }
}

/* scores[i, c] = Σ_j covariance(i, j)·dual[c, j] without the numbers' values, all rows sharing v.
 * `block` is room for TILE × centres covariances. */
WIDEST void score_pairs(Pairs p, const float *v, const float *dual, ptrdiff_t classes,
                        float *block, double *scores) {
    for (ptrdiff_t top = 0; top < p.rows; top += TILE) {
        const ptrdiff_t height = at_most(p.rows - top, TILE);
        for (ptrdiff_t first = 0; first < p.centres; first += TILE)
            for (ptrdiff_t i = 0; i < height; i++) {
                const ptrdiff_t width = at_most(p.centres - first, TILE);
                float distance[TILE], matched[TILE], *out = block + i * p.centres + first;
                compare(p, top + i, first, distance, matched);
                SIMD_FOR(j, width) out[j] = mixed(v + first, p.centres, j, matched[j], distance[j]);
            }
        for (ptrdiff_t i = 0; i < height; i++)
            for (ptrdiff_t c = 0; c < classes; c++) {
                const float *a = block + i * p.centres, *b = dual + c * p.centres;
                float lanes[32] = {0};
                double total = 0;
                ptrdiff_t j = 0;
                for (; j + 32 <= p.centres; j += 32)
                    SIMD_FOR(l, 32) lanes[l] += a[j + l] * b[j + l];
                SIMD_FOR(l, p.centres - j) lanes[l] += a[j + l] * b[j + l];
                SIMD_FOR(l, 16) lanes[l] += lanes[l + 16];
                for (int l = 0; l < 8; l++) total += lanes[l] + lanes[l + 8];
                scores[(top + i) * classes + c] = total;
            }
    }
}

/* The gradients of Σ_{j ≤ i} W[i, j]·covariance(i, j), where the rows are the centres.
 *
 * `linear` comes with the products of the values, and leaves with the gradient by them. The other
 * gradients are added to by_time, shaped as in_time, and to by_rate and by_gain, which are
 * columns × 16 partial sums. */
WIDEST void differentiate(Pairs p, const float *in_time, const ptrdiff_t *when, const float *W,
                          float *linear, float *by_time, float *by_rate, float *by_gain) {
    const ptrdiff_t n = p.centres;
    for (ptrdiff_t first = 0; first < n; first += TILE)
        for (ptrdiff_t i = first; i < n; i++) {
            const ptrdiff_t width = at_most(i + 1 - first, TILE), at = when[i] * TERMS * n + first;
            const float *v = in_time + at, *w = W + i * n + first;
            float *by_v = by_time + at, *dots = linear + i * n + first;
            float distance[TILE], matched[TILE], by_distance[TILE], by_linear[TILE];
            compare(p, i, first, distance, matched);
#define CLEAR_GRADIENTS(j) by_distance[j] = by_linear[j] = 0
            FOR_TILE(CLEAR_GRADIENTS)
            SIMD_FOR(j, width) {
                const float k = decay(distance[j]), k4 = (k * k) * (k * k);
                by_v[T_CONSTANT * n + j] += w[j];
                by_v[T_LINEAR * n + j] += w[j] * (dots[j] + matched[j]);
                by_v[T_BROAD * n + j] += w[j] * k;
                by_v[T_NARROW * n + j] += w[j] * k4;
                by_distance[j] = -w[j] * (v[T_BROAD * n + j] * k + 4 * v[T_NARROW * n + j] * k4);
                dots[j] = by_linear[j] = w[j] * v[T_LINEAR * n + j];
            }
            const float *own = p.of_rows + i * p.columns, *other = p.of_centres + first * p.columns;
            ptrdiff_t k = 0;
#define BY_NUMBER(j) by_rate[16 * k + l] += by_distance[j] * fabsf(place - other[j])
#define BY_CODE(j)                                                       \
    by_rate[16 * k + l] += (place == other[j] ? 0.f : 1.f) * by_distance[j], \
    by_gain[16 * k + l] += (place == other[j] ? 1.f : 0.f) * by_linear[j]
            for (; k < p.numbers; k++, other += TILE) {
                const float place = own[k];
                FOR_TILE(BY_NUMBER)
            }
            for (; k < p.columns; k++, other += TILE) {
                const float place = own[k];
                FOR_TILE(BY_CODE)
            }
        }
    for (ptrdiff_t i = 0; i < n; i++)
        memset(linear + i * n + i + 1, 0, (n - i - 1) * sizeof *linear);
}

/* Turn the symmetric n × n matrix A into M = L⁻¹, for its Cholesky factor L, by elimination on
 * [A | I]. Both halves fit in A: after step p, columns up to p hold I's half and the others A's.
 * A row whose pivot is at most `least` follows from the rows before it. Its row of M is zero. */
WIDEST void eliminate(double *A, ptrdiff_t n, double least) {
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
