/* The search for one split of a tree, among TRIALS random ones that are tried side by side. */
#include <math.h>

#include "_vectors.h"

enum { TRIALS = 32 }; /* two AVX-512 registers; twice as many gained nothing */
enum { LEAF = 2 };    /* the fewest rows on either side */

/* A row goes to `child` if low ≤ row[column] ≤ high, and else to the node after that. */
typedef struct { int32_t column, child; float low, high; } Node;

typedef struct {
    ptrdiff_t width, classes;
    const float *table;     /* rows × width; trial j of a node reads the column first + j */
    const uint8_t *is_code; /* for each column */
    const ptrdiff_t *y;
    const float *weights;
    float *inside;          /* room for classes × TRIALS, and */
    float *totals;          /* for classes */
} Rows;

/* Wellons's integer hash "lowbias32". */
INLINE uint32_t scramble(uint32_t x) {
    x = (x ^ x >> 16) * 0x7FEB352Du;
    x = (x ^ x >> 15) * 0x846CA68Bu;
    return x ^ x >> 16;
}

/* The trial that most lowers the Gini impurity of these members; its column is −1 if none does.
 *
 * A trial takes the values a and b of two members. It keeps what equals a, for a code or if b does,
 * and else what lies on a's side of a random point between them. So signs and names do not matter.
 * With the weights I_c of class c inside, and T_c in all, it gains
 *
 *     Σ_c (I_c − T_c·I/T)² · (1/I + 1/(T − I))
 */
WIDEST Node best_split(Rows r, const int32_t *members, int32_t count, uint32_t seed) {
    const ptrdiff_t first = scramble(seed) % (uint32_t)(r.width - TRIALS + 1);
    const uint32_t pool = at_most(count, TRIALS); /* members come in a random order */
    const float *table = r.table + first;
    float low[TRIALS], high[TRIALS], size[TRIALS], weight[TRIALS], gain[TRIALS], total = 0;
    float a[TRIALS], b[TRIALS];
    uint32_t bits[TRIALS];
    SIMD_FOR(j, TRIALS) bits[j] = scramble(seed + 1 + j);
    for (int j = 0; j < TRIALS; j++) {
        a[j] = table[members[(bits[j] & 255) * pool >> 8] * r.width + j];
        b[j] = table[members[(bits[j] >> 8 & 255) * pool >> 8] * r.width + j];
    }
    SIMD_FOR(j, TRIALS) {
        const float way = ((int32_t)(bits[j] >> 24) + 0.5f) / 256;
        const float step = r.is_code[first + j] ? 0 : b[j] - a[j], cut = a[j] + way * step;
        low[j] = step > 0 ? -INFINITY : cut;
        high[j] = step < 0 ? INFINITY : cut;
        size[j] = weight[j] = gain[j] = 0;
    }

    memset(r.inside, 0, r.classes * TRIALS * sizeof(float));
    memset(r.totals, 0, r.classes * sizeof(float));
    for (const int32_t *i = members; i < members + count; i++) {
        const float *row = table + *i * r.width, w = r.weights[*i];
        float *of_class = r.inside + r.y[*i] * TRIALS;
        r.totals[r.y[*i]] += w;
        SIMD_FOR(j, TRIALS) {
            const float is_inside = (low[j] <= row[j]) & (row[j] <= high[j]) ? 1 : 0;
            size[j] += is_inside;
            of_class[j] += is_inside * w;
        }
    }

    for (ptrdiff_t c = 0; c < r.classes; c++) {
        total += r.totals[c];
        SIMD_FOR(j, TRIALS) weight[j] += r.inside[c * TRIALS + j];
    }
    for (ptrdiff_t c = 0; c < r.classes; c++) {
        const float share = r.totals[c] / total;
        SIMD_FOR(j, TRIALS) {
            const float excess = r.inside[c * TRIALS + j] - share * weight[j];
            gain[j] += excess * excess;
        }
    }
    SIMD_FOR(j, TRIALS) {
        const int is_sound = (size[j] >= LEAF) & (size[j] <= count - LEAF) & (weight[j] < total);
        const float scaled = gain[j] / (weight[j] * (total - weight[j]));
        gain[j] = is_sound ? scaled : 0;
    }
    int best = 0;
    for (int j = 1; j < TRIALS; j++) best = gain[j] > gain[best] ? j : best;
    return (Node){gain[best] > 0 ? first + best : -1, 0, low[best], high[best]};
}
