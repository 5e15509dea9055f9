/* The searches for one split of a tree, among TRIALS random ones that are tried side by side. */
#include <math.h>

#include "_vectors.h"

enum { TRIALS = 32 }; /* two AVX-512 registers; twice as many gained nothing */
enum { LEAF = 2 };    /* the fewest rows on either side */

/* A row goes to `child` if low ≤ row[column] ≤ high, and else to the node after that. */
typedef struct { int32_t column, child; float low, high; } Node;

typedef struct {
    ptrdiff_t n, width, classes;
    const float *table;     /* n × width */
    const uint8_t *is_code; /* for each column */
    const ptrdiff_t *y;     /* for `best_split` alone, which has a weight for each row */
    const float *weights;   /* `best_step` has 2 × classes × n: gradients, and then curvatures */
    float *inside;          /* room for 2 × classes × TRIALS, and */
    float *totals;          /* for 2 × classes */
} Rows;

/* Trial j keeps the rows with low[j] ≤ row[first + j] ≤ high[j]. */
typedef struct { ptrdiff_t first; float low[TRIALS], high[TRIALS]; } Trials;

/* Wellons's integer hash "lowbias32". */
INLINE uint32_t scramble(uint32_t x) {
    x = (x ^ x >> 16) * 0x7FEB352Du;
    x = (x ^ x >> 15) * 0x846CA68Bu;
    return x ^ x >> 16;
}

/* A trial takes the values a and b of two of the `pool` first members, which come in a random order.
 * It keeps what equals a, for a code or if b does, and else what lies on a's side of a random point
 * between them. So signs and names do not matter. */
INLINE Trials draw_trials(Rows r, const int32_t *members, uint32_t pool, uint32_t seed) {
    Trials t = {scramble(seed) % (uint32_t)(r.width - TRIALS + 1)};
    const float *table = r.table + t.first;
    float a[TRIALS], b[TRIALS];
    uint32_t bits[TRIALS];
    SIMD_FOR(j, TRIALS) bits[j] = scramble(seed + 1 + j);
    for (int j = 0; j < TRIALS; j++) {
        a[j] = table[members[(bits[j] & 255) * pool >> 8] * r.width + j];
        b[j] = table[members[(bits[j] >> 8 & 255) * pool >> 8] * r.width + j];
    }
    SIMD_FOR(j, TRIALS) {
        const float way = ((int32_t)(bits[j] >> 24) + 0.5f) / 256;
        const float step = r.is_code[t.first + j] ? 0 : b[j] - a[j], cut = a[j] + way * step;
        t.low[j] = step > 0 ? -INFINITY : cut;
        t.high[j] = step < 0 ? INFINITY : cut;
    }
    return t;
}

INLINE int best_trial(const float *gain) {
    int best = 0;
    for (int j = 1; j < TRIALS; j++) best = gain[j] > gain[best] ? j : best;
    return best;
}

/* The trial that most lowers the Gini impurity of these members; its column is −1 if none does.
 * With the weights I_c of class c inside, and T_c in all, it gains
 *
 *     Σ_c (I_c − T_c·I/T)² · (1/I + 1/(T − I))
 */
WIDEST Node best_split(Rows r, const int32_t *members, int32_t count, uint32_t seed) {
    const Trials t = draw_trials(r, members, at_most(count, TRIALS), seed);
    const float *table = r.table + t.first;
    float size[TRIALS] = {0}, weight[TRIALS] = {0}, gain[TRIALS] = {0}, total = 0;
    memset(r.inside, 0, r.classes * TRIALS * sizeof(float));
    memset(r.totals, 0, r.classes * sizeof(float));
    for (const int32_t *i = members; i < members + count; i++) {
        const float *row = table + *i * r.width, w = r.weights[*i];
        float *of_class = r.inside + r.y[*i] * TRIALS;
        r.totals[r.y[*i]] += w;
        SIMD_FOR(j, TRIALS) {
            const float is_inside = (t.low[j] <= row[j]) & (row[j] <= t.high[j]) ? 1 : 0;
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
    const int best = best_trial(gain);
    return (Node){gain[best] > 0 ? t.first + best : -1, 0, t.low[best], t.high[best]};
}

/* The trial across which the logits should most differ. For each class, with the sums G of the
 * gradients and H of the curvatures, and the share s = H_inside / H, a Newton step gains
 *
 *     (G_inside − s·G)² / (s·(1 − s)·H + ridge)
 */
WIDEST Node best_step(Rows r, const int32_t *members, int32_t count, uint32_t seed, float ridge) {
    const uint32_t pool = at_most(count, TRIALS), from = scramble(~seed) % (count - pool + 1);
    const Trials t = draw_trials(r, members + from, pool, seed);
    float gain[TRIALS] = {0};
    memset(r.inside, 0, 2 * r.classes * TRIALS * sizeof(float));
    memset(r.totals, 0, 2 * r.classes * sizeof(float));
    for (const int32_t *i = members; i < members + count; i++) {
        const float *row = r.table + t.first + *i * r.width;
        float is_inside[TRIALS];
        SIMD_FOR(j, TRIALS) is_inside[j] = (t.low[j] <= row[j]) & (row[j] <= t.high[j]) ? 1 : 0;
        for (ptrdiff_t k = 0; k < 2 * r.classes; k++) {
            const float value = r.weights[k * r.n + *i];
            r.totals[k] += value;
            SIMD_FOR(j, TRIALS) r.inside[k * TRIALS + j] += is_inside[j] * value;
        }
    }

    for (ptrdiff_t c = 0; c < r.classes; c++) {
        const float *G_inside = r.inside + c * TRIALS, *H_inside = G_inside + r.classes * TRIALS;
        const float G = r.totals[c], H = r.totals[r.classes + c] + 1e-9f;
        SIMD_FOR(j, TRIALS) {
            const float s = H_inside[j] / H, excess = G_inside[j] - s * G;
            gain[j] += excess * excess / (s * (1 - s) * H + ridge);
        }
    }
    const int best = best_trial(gain);
    return (Node){t.first + best, 0, t.low[best], t.high[best]};
}
