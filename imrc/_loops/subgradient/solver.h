/* The state of one subgradient solve, and its entry points. The method is in steps.h.
 *
 * Every array starts on a cache line and is padded to whole lines. No loop has a remainder, and
 * the order of a sum never depends on where the caller's arrays happen to lie.
 */
#include <stddef.h>
#include <stdint.h>

#define LINE 8          /* doubles in a cache line */
#define HEAD (2 * LINE) /* the fewest rows after padding; a task this small has a quicker step */
#define WORD 64         /* comparisons whose results are gathered in one integer */
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))

#if defined(__x86_64__) && defined(__GNUC__) && !defined(__clang__) && !defined(_WIN32)
#define CHOOSES_AT_RUN_TIME 1
#else
#define CHOOSES_AT_RUN_TIME 0
#endif

/* Z, the task's rows [1, x], and the columns of its Gram matrix that have been asked for. */
typedef struct {
    ptrdiff_t rows, d;
    ptrdiff_t n, width; /* rows and d + 1, padded with copies of the first row and with zeros */
    double *columns;    /* (d + 1, n) */

    const double **term; /* (width,) scratch: the columns of one sum, */
    double *weight;      /* and their weights */

    ptrdiff_t slots, next_slot;
    double *cache;      /* (slots, width + n): a row, then its products with all rows */
    ptrdiff_t *slot_of; /* (n,), −1 for a row that is not in the cache */
    ptrdiff_t *row_in;  /* (slots,), −1 for a free slot */
} design;

/* A point that the steps move, and the part of the subgradient that is not the worst row's. */
typedef struct {
    double *position, *velocity, *slope;
} motion;

/* φ(μ), and the row and set of classes S that attain it. */
typedef struct {
    double phi;
    ptrdiff_t row;
    double threshold; /* S holds the classes whose scores in that row lie above it */
} worst_case;

typedef struct {
    design Z;
    ptrdiff_t classes;
    double *tau, *lambda, *best; /* (classes, width) */
    motion mu;                   /* (classes, width) */
    motion scores;               /* (classes, n) */
    double *values;              /* (n,) scratch: what the search for the worst row compares */
    double *shares;              /* (classes,) scratch: 1/|S| for a class in S, else 0 */
    uint8_t *crossed;            /* (classes, words): a bit for each component of μ that crossed 0 */
    ptrdiff_t words;             /* of WORD bits, which hold `width` */
    worst_case worst;            /* at μ */
    double linear;               /* λ·|μ| − τ·μ, which is slope·μ */
    double lowest;               /* f at `best` */
    ptrdiff_t steps, max_steps;
} solver;

/* Take up to `count` more steps, and say whether the solve has ended. */
typedef int solve_function(solver *s, ptrdiff_t count);

solve_function imrc_solve_avx512, imrc_solve_avx2, imrc_solve_baseline, imrc_solve_scalar;
