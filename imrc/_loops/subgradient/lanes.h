/* A vector of LANES doubles, and the few operations that C's operators do not give.
 *
 * Compilers do not vectorise the solver's loops by themselves, so they are written on this type,
 * and compiled once for each width by avx512.c, avx2.c, baseline.c and scalar.c.
 *
 *     larger(a, b)                  a where a > b, else b
 *     plus_if_above(sum, x, a, b)   sum + x where a > b, else sum
 *     at_most(a, b)                 bit i says whether a ≤ b in lane i
 *     crosses(a, b)                 the same for a·b ≤ 0 and a ≠ b, as wherever sign(a) ≠ sign(b)
 *     sum_of(v), max_of(v)          over the lanes
 */
#include <string.h>

#include "../dispatch.h"

#if LANES == 8
#include <immintrin.h>
typedef __m512d vec;
INLINE vec larger(vec a, vec b) { return _mm512_max_pd(a, b); }
INLINE vec plus_if_above(vec sum, vec x, vec a, vec b)
{
    return _mm512_mask_add_pd(sum, _mm512_cmplt_pd_mask(b, a), sum, x);
}
INLINE uint64_t at_most(vec a, vec b) { return _mm512_cmple_pd_mask(a, b); }
INLINE uint64_t crosses(vec a, vec b)
{
    return _mm512_mask_cmpneq_pd_mask(at_most(a * b, (vec){0}), a, b);
}
INLINE double sum_of(vec v) { return _mm512_reduce_add_pd(v); }
INLINE double max_of(vec v) { return _mm512_reduce_max_pd(v); }

#elif LANES == 4
#include <immintrin.h>
typedef __m256d vec;
INLINE vec larger(vec a, vec b) { return _mm256_max_pd(a, b); }
INLINE vec plus_if_above(vec sum, vec x, vec a, vec b)
{
    return sum + _mm256_and_pd((vec)(a > b), x);
}
INLINE uint64_t at_most(vec a, vec b) { return _mm256_movemask_pd((vec)(a <= b)); }
INLINE uint64_t crosses(vec a, vec b) { return _mm256_movemask_pd((vec)((a * b <= 0) & (a != b))); }
INLINE double sum_of(vec v) { return (v[0] + v[2]) + (v[1] + v[3]); }
INLINE double max_of(vec v) { return GREATER(GREATER(v[0], v[2]), GREATER(v[1], v[3])); }

#elif LANES == 2 /* GCC and Clang, on any processor */
typedef double vec __attribute__((vector_size(16), may_alias));
typedef int64_t mask __attribute__((vector_size(16)));
INLINE uint64_t bits_of(mask m) { return (m[0] & 1) | (m[1] & 2); }
INLINE vec larger(vec a, vec b) { return (vec){GREATER(a[0], b[0]), GREATER(a[1], b[1])}; }
INLINE vec plus_if_above(vec sum, vec x, vec a, vec b)
{
    return sum + (vec)((mask)(a > b) & (mask)x);
}
INLINE uint64_t at_most(vec a, vec b) { return bits_of((mask)(a <= b)); }
INLINE uint64_t crosses(vec a, vec b) { return bits_of((mask)(a * b <= 0) & (mask)(a != b)); }
INLINE double sum_of(vec v) { return v[0] + v[1]; }
INLINE double max_of(vec v) { return GREATER(v[0], v[1]); }

#else /* any C compiler */
typedef double vec;
INLINE vec larger(vec a, vec b) { return GREATER(a, b); }
INLINE vec plus_if_above(vec sum, vec x, vec a, vec b) { return sum + (a > b ? x : 0); }
INLINE uint64_t at_most(vec a, vec b) { return a <= b; }
INLINE uint64_t crosses(vec a, vec b) { return (a * b <= 0) & (a != b); }
INLINE double sum_of(vec v) { return v; }
INLINE double max_of(vec v) { return v; }
#endif

#ifdef __GNUC__
#define PREFETCH __builtin_prefetch
#define RARELY(condition) __builtin_expect(condition, 0)
#define APART static __attribute__((noinline)) /* so that the steps keep their registers */
#else
#define PREFETCH (void)
#define RARELY(condition) (condition)
#define APART static
#endif

/* The vector that starts at an aligned element of an array, to read or to assign. */
#define AT(array, i) (*(vec *)((array) + (i)))

#define EACH_VECTOR(i, n) for (ptrdiff_t i = 0; i < (n); i += LANES)

INLINE vec all(double x) { return x - (vec){0}; }

INLINE int lowest_bit(uint64_t bits)
{
#ifdef __GNUC__
    return __builtin_ctzll(bits);
#else
    int bit = 0;
    while (!(bits >> bit & 1))
        bit++;
    return bit;
#endif
}

/* The 64 bits that eight bytes hold, the first byte lowest. Compilers make this one load. */
INLINE uint64_t word_at(const uint8_t *bytes)
{
    uint64_t b[8] = {bytes[0], bytes[1], bytes[2], bytes[3], bytes[4], bytes[5], bytes[6], bytes[7]};
    return b[0] | b[1] << 8 | b[2] << 16 | b[3] << 24 | b[4] << 32 | b[5] << 40 | b[6] << 48 |
           b[7] << 56;
}
