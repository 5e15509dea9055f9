/* What Cython cannot say: a vector of LANES doubles, and products that are tiled for registers.
 *
 * C's arithmetic works on a `vec` lane by lane, and a double in such an expression stands in every
 * lane. So `_core.pyx` declares the type as a double, and writes its formulas as for one number.
 * The compiler's flags choose the width (setup.py); -DLANES=1, 2, 4 or 8 sets it on any processor.
 */
#include <stddef.h>
#include <stdint.h>

#ifndef LANES
#if defined(__AVX512F__)
#define LANES 8
#elif defined(__AVX2__)
#define LANES 4
#elif defined(__GNUC__)
#define LANES 2
#else
#define LANES 1
#endif
#endif

#ifdef __GNUC__
#define INLINE static inline __attribute__((always_inline))
#define PREFETCH __builtin_prefetch
#else
#define INLINE static inline
#define PREFETCH (void)
#endif

#if defined(__GNUC__) && defined(__x86_64__)
#include <immintrin.h>
#endif

/* Whether there is a wider build, and this processor and its operating system run it. */
#ifdef WIDER_BUILDS
#define HAS(feature) __builtin_cpu_supports(feature)
#else
#define HAS(feature) 0
#endif
INLINE int has_avx2(void) { return HAS("avx2") && HAS("fma") && HAS("bmi") && HAS("bmi2"); }
INLINE int has_avx512(void) { return has_avx2() && HAS("avx512f"); }

/* Lane operations.
 *
 *     lane(v, l)             the number in lane l
 *     all_lanes(x)           x in every lane
 *     larger(a, b)           a where a > b, else b
 *     plus_if_above(s, x, a, b)   s + x where a > b, else s
 *     lanes_above(a, b)      bit l says whether a > b in lane l
 *     lanes_equal(a, x)      the same for a = x
 *     lanes_crossed(a, b)    the same for a·b ≤ 0 and a ≠ b, as wherever sign(a) ≠ sign(b)
 *     first_lane(bits)       the lowest bit that is set
 *     sum_of(v), max_of(v)   over the lanes
 */
#if LANES == 1
typedef double vec;
#define ONLY_IF(holds, x) ((holds) ? (x) : 0)
#else /* A vec may lie wherever a double may. */
typedef double vec __attribute__((vector_size(8 * LANES), aligned(8), may_alias));
typedef long long mask __attribute__((vector_size(8 * LANES)));
#define ONLY_IF(holds, x) (vec)((mask)(holds) & (mask)(x))
#endif

#define lane(v, l) ((double *)&(v))[l]
#define EACH_LANE(l) for (int l = 0; l < LANES; l++)

INLINE vec all_lanes(double x) { return x - (vec){0}; }

#if LANES == 8 && defined(__AVX512F__)
INLINE vec larger(vec a, vec b) { return _mm512_max_pd(a, b); }
INLINE double sum_of(vec v) { return _mm512_reduce_add_pd(v); }
INLINE double max_of(vec v) { return _mm512_reduce_max_pd(v); }
INLINE uint64_t lanes_above(vec a, vec b) { return _mm512_cmp_pd_mask(a, b, _CMP_GT_OQ); }
INLINE uint64_t lanes_equal(vec a, double x) { return _mm512_cmpeq_pd_mask(a, all_lanes(x)); }
INLINE uint64_t lanes_crossed(vec a, vec b) {
    return _mm512_mask_cmpneq_pd_mask(_mm512_cmple_pd_mask(a * b, all_lanes(0)), a, b);
}
INLINE vec plus_if_above(vec s, vec x, vec a, vec b) {
    return _mm512_mask_add_pd(s, lanes_above(a, b), s, x);
}
#else /* Here a comparison fills each lane with ones or zeros, and `bits_of` takes a bit of each. */
#if LANES == 4 && defined(__AVX2__)
#define larger _mm256_max_pd
#define bits_of(holds) _mm256_movemask_pd((vec)(holds))
#elif LANES == 2 && defined(__x86_64__)
#define larger _mm_max_pd
#define bits_of(holds) _mm_movemask_pd((vec)(holds))
#else
INLINE vec larger(vec a, vec b) {
    EACH_LANE(l) lane(b, l) = lane(a, l) > lane(b, l) ? lane(a, l) : lane(b, l);
    return b;
}
INLINE uint64_t ones_of(vec v) {
    uint64_t bits = 0;
    EACH_LANE(l) bits |= (uint64_t)(lane(v, l) != 0) << l;
    return bits;
}
#define bits_of(holds) ones_of(ONLY_IF(holds, all_lanes(1)))
#endif
INLINE double sum_of(vec v) {
    for (int half = LANES / 2; half; half /= 2)
        for (int l = 0; l < half; l++) lane(v, l) += lane(v, l + half);
    return lane(v, 0);
}
INLINE double max_of(vec v) {
    double top = lane(v, 0);
    EACH_LANE(l) top = lane(v, l) > top ? lane(v, l) : top;
    return top;
}
INLINE uint64_t lanes_above(vec a, vec b) { return bits_of(a > b); }
INLINE uint64_t lanes_equal(vec a, double x) { return bits_of(a == x); }
INLINE uint64_t lanes_crossed(vec a, vec b) { return bits_of(a * b <= 0) & bits_of(a != b); }
INLINE vec plus_if_above(vec s, vec x, vec a, vec b) { return s + ONLY_IF(a > b, x); }
#endif

INLINE int first_lane(uint64_t bits) {
#ifdef __GNUC__
    return __builtin_ctzll(bits);
#else
    int l = 0;
    while (!(bits >> l & 1)) l++;
    return l;
#endif
}

/* Tiled products. A sum must wait for its last term, so several run side by side. */
#define TILE (2 * LANES) /* rows are padded to a multiple of this */

/* Σ_{i < n} a[i] · b[i] */
INLINE double dot(const double *a, const double *b, ptrdiff_t n) {
    vec sum[4] = {0};
    double rest = 0;
    ptrdiff_t i = 0;
    for (; i + 4 * LANES <= n; i += 4 * LANES)
        for (int v = 0; v < 4; v++) sum[v] += ((vec *)(a + i))[v] * ((vec *)(b + i))[v];
    for (; i + LANES <= n; i += LANES) sum[0] += *(vec *)(a + i) * *(vec *)(b + i);
    for (; i < n; i++) rest += a[i] * b[i];
    return sum_of((sum[0] + sum[1]) + (sum[2] + sum[3])) + rest;
}

INLINE void add_to_vectors(double *out, const double **terms, const double *weights,
                           ptrdiff_t count, ptrdiff_t i, const int vectors) {
    vec sum[4];
    for (int v = 0; v < vectors; v++) sum[v] = ((vec *)(out + i))[v];
    for (ptrdiff_t k = 0; k < count; k++)
        for (int v = 0; v < vectors; v++) sum[v] += weights[k] * ((vec *)(terms[k] + i))[v];
    for (int v = 0; v < vectors; v++) ((vec *)(out + i))[v] = sum[v];
}

/* out[i] += Σ_{k < count} weights[k] · terms[k][i] for i < n, which is a multiple of TILE. */
INLINE void add_terms(double *out, const double **terms, const double *weights, ptrdiff_t count,
                      ptrdiff_t n) {
    if (!count) return;
    ptrdiff_t i = 0;
    for (; i + 2 * TILE <= n; i += 2 * TILE) add_to_vectors(out, terms, weights, count, i, 4);
    if (i < n) add_to_vectors(out, terms, weights, count, i, 2);
}

/* Products that share one pass over a matrix. Their sums take half of the registers. */
#define BATCH (LANES == 8 ? 8 : 4)
#define DEPTH 32 /* columns that are read side by side, which is as many as a processor follows */

/* out[b] = Z @ in[b] for b < BATCH, given Z's `depth` columns of length n, a multiple of TILE. */
static void multiply(const double *columns, ptrdiff_t depth, ptrdiff_t n, double *const in[],
                     double *const out[]) {
    ptrdiff_t passes = (depth - 1) / DEPTH + 1, part = (depth - 1) / passes + 1; /* equal parts */
    for (ptrdiff_t first = 0; first < depth; first += part)
        for (ptrdiff_t i = 0; i < n; i += TILE) {
            vec sum[BATCH][2];
            for (int b = 0; b < BATCH; b++)
                for (int v = 0; v < 2; v++)
                    sum[b][v] = first ? ((vec *)(out[b] + i))[v] : all_lanes(0);
            for (ptrdiff_t j = first; j < first + part && j < depth; j++) {
                const double *column = columns + j * n + i;
                for (int line = 0; line < TILE; line += 8) PREFETCH(column + 16 + line);
                for (int b = 0; b < BATCH; b++)
                    for (int v = 0; v < 2; v++) sum[b][v] += in[b][j] * ((vec *)column)[v];
            }
            for (int b = 0; b < BATCH; b++)
                for (int v = 0; v < 2; v++) ((vec *)(out[b] + i))[v] = sum[b][v];
        }
}
