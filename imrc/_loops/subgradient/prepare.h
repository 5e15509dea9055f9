/* Before a solve: choose the instruction set, place the arrays, and copy the problem into them. */
#include <math.h>
#include <string.h>

#include "solver.h"

#define GRAM_CACHE (1 << 20) /* doubles; or about as many as the rows take, if that is more */

/* The solver for the named instruction set, or NULL if this processor or build lacks it. */
static solve_function *solver_for(const char *name)
{
#if CHOOSES_AT_RUN_TIME
    if (strcmp(name, "avx512") == 0 && __builtin_cpu_supports("avx512f") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("bmi"))
        return imrc_solve_avx512;
    if (strcmp(name, "avx2") == 0 && __builtin_cpu_supports("avx2") &&
        __builtin_cpu_supports("fma"))
        return imrc_solve_avx2;
#endif
#ifdef __GNUC__
    if (strcmp(name, "baseline") == 0)
        return imrc_solve_baseline;
#endif
    return strcmp(name, "scalar") == 0 ? imrc_solve_scalar : NULL;
}

static ptrdiff_t whole_lines(ptrdiff_t count) { return (count + LINE - 1) / LINE * LINE; }

/* Hand out the next `count` eight-byte cells of memory, or without memory only count them. */
static void *next_cells(double *memory, ptrdiff_t *used, ptrdiff_t count)
{
    ptrdiff_t start = *used;
    *used += whole_lines(count);
    return memory ? memory + -((uintptr_t)memory / sizeof(double)) % LINE + start : NULL;
}

/* Place the solver's arrays in `memory`, which may be NULL. Returns the doubles that they need. */
static ptrdiff_t lay_out(solver *s, ptrdiff_t rows, ptrdiff_t d, ptrdiff_t classes, double *memory)
{
    ptrdiff_t n = whole_lines(GREATER(rows, HEAD)), width = whole_lines(d + 1), used = 0;
    if (n % (16 * LINE) == 0) /* columns this far apart would evict one another from the cache */
        n += LINE;
    ptrdiff_t slots = LESSER(GREATER(GRAM_CACHE / (n + width), width), rows);
    *s = (solver){.Z = {.rows = rows, .d = d, .n = n, .width = width, .slots = slots},
                  .classes = classes, .words = (width + WORD - 1) / WORD};

    double **by_feature[] = {&s->tau,         &s->lambda,      &s->best,
                             &s->mu.position, &s->mu.velocity, &s->mu.slope};
    double **by_row[] = {&s->scores.position, &s->scores.velocity, &s->scores.slope};
    for (int a = 0; a < 6; a++)
        *by_feature[a] = next_cells(memory, &used, classes * width);
    for (int a = 0; a < 3; a++)
        *by_row[a] = next_cells(memory, &used, classes * n);
    s->values = next_cells(memory, &used, n);
    s->shares = next_cells(memory, &used, classes);
    s->crossed = next_cells(memory, &used, classes * s->words);
    s->Z.term = next_cells(memory, &used, width);
    s->Z.weight = next_cells(memory, &used, width);
    s->Z.slot_of = next_cells(memory, &used, n);
    s->Z.row_in = next_cells(memory, &used, slots);
    s->Z.columns = next_cells(memory, &used, (d + 1) * n);
    s->Z.cache = next_cells(memory, &used, slots * (width + n));
    return used + LINE;
}

/* Transpose the (rows, d) matrix X, a line at a time so that both sides stay in the cache. */
static void load_rows(design *Z, const double *X)
{
    ptrdiff_t rows = Z->rows, d = Z->d;
    for (ptrdiff_t i = 0; i < Z->n; i++)
        Z->columns[i] = 1;
    for (ptrdiff_t first = 0; first < Z->n; first += LINE)
        for (ptrdiff_t j = 0; j < d; j++)
            for (ptrdiff_t i = first; i < first + LINE; i++)
                Z->columns[(j + 1) * Z->n + i] = X[(i < rows ? i : 0) * d + j];
    memset(Z->slot_of, -1, Z->n * sizeof(ptrdiff_t));
    memset(Z->row_in, -1, Z->slots * sizeof(ptrdiff_t));
}

static void load_problem(solver *s, const double *tau, const double *lambda, const double *start,
                         ptrdiff_t max_steps)
{
    ptrdiff_t d = s->Z.d;
    s->max_steps = max_steps;
    s->lowest = INFINITY;
    memset(s->crossed, 0, s->classes * s->words * sizeof(uint64_t));
    for (ptrdiff_t c = 0; c < s->classes; c++)
        for (ptrdiff_t j = 0; j < s->Z.width; j++) {
            ptrdiff_t to = c * s->Z.width + j, from = c * (d + 1) + j;
            s->tau[to] = j <= d ? tau[from] : 0;
            s->lambda[to] = j <= d ? lambda[from] : 0;
            s->best[to] = s->mu.position[to] = j <= d ? start[from] : 0;
            s->mu.velocity[to] = 0;
        }
}
