/* Products with the task's rows Z, which are stored column by column. Needs lanes.h. */

/* Products that share one pass over Z: their sums fill half of the vector registers. There are
 * never fewer slots than that in the cache, unless it has one for every row. */
#define BATCH (LANES == 8 ? 8 : 4)
#define DEPTH 32   /* about as many columns are read side by side, which the processor can follow */
#define BLOCK 1024 /* rows whose partial sums stay in the cache */

/* out[HEAD:] += Σ_k weight[k] · term[k][HEAD:] over `count` terms, four to a pass over out. */
INLINE void add_terms(const design *Z, ptrdiff_t count, double *out)
{
    ptrdiff_t n = Z->n, k = 0;
    const double **term = Z->term, *weight = Z->weight;
    for (; k + 4 <= count; k += 4) {
        const double *a = term[k], *b = term[k + 1], *c = term[k + 2], *d = term[k + 3];
        double wa = weight[k], wb = weight[k + 1], wc = weight[k + 2], wd = weight[k + 3];
        for (ptrdiff_t i = HEAD; i < n; i += LANES)
            AT(out, i) += wa * AT(a, i) + wb * AT(b, i) + wc * AT(c, i) + wd * AT(d, i);
    }
    for (; k < count; k++) {
        const double *a = term[k];
        double wa = weight[k];
        for (ptrdiff_t i = HEAD; i < n; i += LANES)
            AT(out, i) += wa * AT(a, i);
    }
}

/* One tile of `multiply`, held in registers: one or two vectors of rows from i, over the columns
 * from `from` to `to`. */
INLINE void multiply_tile(const design *Z, const int count, double *const in[], double *const out[],
                          const int vectors, ptrdiff_t i, ptrdiff_t from, ptrdiff_t to)
{
    vec sum[BATCH][2];
    for (int b = 0; b < count; b++)
        for (int v = 0; v < vectors; v++) {
            sum[b][v] = from ? AT(out[b], i + v * LANES) : all(0);
            PREFETCH(out[b] + i + v * LANES);
        }
    for (ptrdiff_t j = from; j < to; j++) {
        const double *column = Z->columns + j * Z->n + i;
        for (int v = 0; v < vectors * LANES; v += LINE)
            PREFETCH(column + 2 * LINE + v);
        for (int b = 0; b < count; b++)
            for (int v = 0; v < vectors; v++)
                sum[b][v] += in[b][j] * AT(column, v * LANES);
    }
    for (int b = 0; b < count; b++)
        for (int v = 0; v < vectors; v++)
            AT(out[b], i + v * LANES) = sum[b][v];
}

/* out[b] = Z @ in[b] for b < count ≤ BATCH. A product may be listed twice, to fill the batch. */
INLINE void multiply(design Z, const int count, double *const in[], double *const out[])
{
    ptrdiff_t passes = Z.d / DEPTH + 1, depth = Z.d / passes + 1; /* equal parts of d + 1 */
    for (ptrdiff_t first = 0; first < Z.n; first += BLOCK)
        for (ptrdiff_t j = 0; j <= Z.d; j += depth) {
            ptrdiff_t i = first, end = LESSER(first + BLOCK, Z.n), to = LESSER(j + depth, Z.d + 1);
            for (; i + 2 * LANES <= end; i += 2 * LANES)
                multiply_tile(&Z, count, in, out, 2, i, j, to);
            if (i < end)
                multiply_tile(&Z, count, in, out, 1, i, j, to);
        }
}

/* Give a row the oldest slot of the cache, and copy it there. */
INLINE double *admit(design *Z, ptrdiff_t row)
{
    ptrdiff_t slot = Z->next_slot;
    Z->next_slot = (slot + 1) % Z->slots;
    if (Z->row_in[slot] >= 0)
        Z->slot_of[Z->row_in[slot]] = -1;
    Z->row_in[slot] = row;
    Z->slot_of[row] = slot;

    double *entry = Z->cache + slot * (Z->width + Z->n);
    for (ptrdiff_t j = 0; j < Z->width; j++)
        entry[j] = j <= Z->d ? Z->columns[j * Z->n + row] : 0;
    return entry;
}

/* Cache a row's products, and in the same pass those of the missing rows that are nearest to
 * being the worst, by their `values`: about two in three of these are asked for later. */
APART void cache_products(design *Z, ptrdiff_t row, const double *values)
{
    double *in[BATCH] = {admit(Z, row)}, *out[BATCH] = {in[0] + Z->width};
    ptrdiff_t chosen[BATCH] = {row};
    double top[BATCH] = {INFINITY}; /* the values of the chosen rows, kept in descending order */
    for (int b = 1; b < BATCH; b++)
        top[b] = -INFINITY;
    for (ptrdiff_t i = 0; i < Z->rows; i++)
        if (values[i] > top[BATCH - 1] && Z->slot_of[i] < 0) {
            int b = BATCH - 1;
            for (; values[i] > top[b - 1]; b--)
                top[b] = top[b - 1], chosen[b] = chosen[b - 1];
            top[b] = values[i], chosen[b] = i;
        }
    for (int b = 1; b < BATCH; b++) {
        in[b] = top[b] > -INFINITY ? admit(Z, chosen[b]) : in[0];
        out[b] = in[b] + Z->width;
    }
    multiply(*Z, BATCH, in, out);
}

/* Z[row], followed by Z @ Z[row]. */
INLINE const double *row_and_products(design *Z, ptrdiff_t row, const double *values)
{
    if (Z->slot_of[row] < 0)
        cache_products(Z, row, values);
    return Z->cache + Z->slot_of[row] * (Z->width + Z->n);
}
