/* How AutoIMRC's loops ask the compiler for vector instructions. */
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

INLINE ptrdiff_t at_most(ptrdiff_t a, ptrdiff_t b) { return a < b ? a : b; }
