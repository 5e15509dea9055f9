/* The accelerated subgradient method for f(μ) = 1 − τ·μ + φ(μ) + λ·|μ|.
 *
 * With slope = λ ⊙ sign(μ) − τ and velocity = μ − w, step t of the published iteration is
 *
 *     move     = −(t + 1)^(−3/2) · (slope + mean over y in S of Φ(x, y))
 *     velocity = max(t − 2, 0) / (t + 1) · (velocity + move)
 *     μ       += move + velocity
 *
 * That is linear, so the scores Z μ obey it too, with Z slope for the slope and a column of the
 * Gram matrix for the row x. The slope changes only where μ changes sign, which few components do
 * in one step. A step therefore costs classes × (rows + features), plus the rows for each changed
 * sign and rows × features for each new column of the Gram matrix, where computing the scores
 * afresh would cost classes × rows × features.
 *
 * A step waits on the cache more than on arithmetic. So every other one goes through the classes
 * or rows backwards, and starts with what the last has just used.
 */
#include <math.h>

#include "lanes.h"
#include "products.h"
#include "worst_row.h"

#define REFRESH_EVERY 1024 /* steps between recomputing the scores, to shed rounding error */

/* The two factors of step t: (t + 1)^(−3/2) and (t − 2) / (t + 1). */
typedef struct {
    double size, momentum;
} stride;

INLINE double slope_at(double mu, double tau, double lambda)
{
    return RARELY(mu == 0) ? -tau : copysign(lambda, mu) - tau;
}

INLINE motion part_of(motion whole, ptrdiff_t offset)
{
    return (motion){whole.position + offset, whole.velocity + offset, whole.slope + offset};
}

INLINE int goes_back(const solver *s) { return s->steps % 2; }

INLINE ptrdiff_t class_in_turn(const solver *s, ptrdiff_t k)
{
    return goes_back(s) ? s->classes - 1 - k : k;
}

/* Advance the components from i on, given the worst row's term of their subgradient. */
INLINE vec advance(motion m, ptrdiff_t i, vec pull, stride step)
{
    vec move = -step.size * (AT(m.slope, i) + pull);
    vec velocity = step.momentum * (AT(m.velocity, i) + move);
    vec position = AT(m.position, i) + move + velocity;
    AT(m.velocity, i) = velocity;
    return AT(m.position, i) = position;
}

/* Advance class c of μ, and note which components crossed zero. Returns its terms of slope·μ, for
 * the slopes before the step. */
INLINE vec advance_mu(const solver *s, ptrdiff_t c, const double *row, stride step)
{
    ptrdiff_t width = s->Z.width;
    motion mu = part_of(s->mu, c * width);
    uint8_t *crossed = s->crossed + c * s->words * sizeof(uint64_t);
    double share = s->shares[c];
    vec linear[LINE / LANES] = {0};
    for (ptrdiff_t j = 0; j < width; j += LINE) {
        uint64_t bits = 0;
        EACH_VECTOR(k, LINE) {
            vec before = AT(mu.position, j + k), slope = AT(mu.slope, j + k);
            vec after = advance(mu, j + k, share * AT(row, j + k), step);
            linear[k / LANES] += slope * after;
            bits |= crosses(before, after) << k;
        }
        *crossed++ = bits;
    }
    for (int k = 1; k < LINE / LANES; k++)
        linear[0] += linear[k];
    return linear[0];
}

/* Give the components of class c that crossed zero their new slopes, and pass each jump on to the
 * slopes of the scores. Returns what the jumps add to slope·μ.
 *
 * Crossings are most frequent with few rows, so the first HEAD rows take each jump at once, in
 * registers. Any further rows take them all together afterwards. */
INLINE double follow_signs(const solver *s, ptrdiff_t c, const int further_rows)
{
    const design Z = s->Z;
    motion mu = part_of(s->mu, c * Z.width);
    const double *tau = s->tau + c * Z.width, *lambda = s->lambda + c * Z.width;
    const uint8_t *crossed = s->crossed + c * s->words * sizeof(uint64_t);
    double *slopes = s->scores.slope + c * Z.n, added = 0;
    ptrdiff_t jumps = 0;

    vec head[HEAD / LANES];
    EACH_VECTOR(i, HEAD)
        head[i / LANES] = AT(slopes, i);
    for (ptrdiff_t first = 0; first < Z.width; first += WORD, crossed += sizeof(uint64_t))
        for (uint64_t bits = word_at(crossed); bits; bits &= bits - 1) {
            ptrdiff_t j = first + lowest_bit(bits);
            const double *column = Z.columns + j * Z.n;
            double slope = slope_at(mu.position[j], tau[j], lambda[j]), jump = slope - mu.slope[j];
            added += jump * mu.position[j];
            mu.slope[j] = slope;
            EACH_VECTOR(i, HEAD)
                head[i / LANES] += jump * AT(column, i);
            if (further_rows) {
                Z.term[jumps] = column;
                Z.weight[jumps++] = jump;
            }
        }
    EACH_VECTOR(i, HEAD)
        AT(slopes, i) = head[i / LANES];
    if (further_rows)
        add_terms(&Z, jumps, slopes);
    return added;
}

/* Advance the scores, given the worst row's products with all rows, and find the next worst row. */
INLINE worst_case advance_scores(const solver *s, const double *products, double phi, stride step)
{
    ptrdiff_t n = s->Z.n, classes = s->classes;
    double *values = s->values;
    if (classes == 2) { /* one pass does both jobs */
        motion a = s->scores, b = part_of(a, n);
        double share_a = s->shares[0], share_b = s->shares[1];
        vec top = all(-INFINITY);
        ptrdiff_t i = goes_back(s) ? n - LANES : 0, onward = goes_back(s) ? -LANES : LANES;
        for (ptrdiff_t left = n; left; left -= LANES, i += onward) {
            vec product = AT(products, i), score_a = advance(a, i, share_a * product, step);
            vec value = value_of_two(score_a, advance(b, i, share_b * product, step));
            AT(values, i) = value;
            top = larger(value, top);
        }
        return worst_of_two(a.position, n, values, top);
    }
    for (ptrdiff_t k = 0; k < classes; k++) {
        ptrdiff_t c = class_in_turn(s, k);
        motion scores = part_of(s->scores, c * n);
        double share = s->shares[c];
        EACH_VECTOR(i, n)
            advance(scores, i, share * AT(products, i), step);
    }
    return worst_row(s->scores.position, classes, n, phi, values);
}

/* Set each class's share of the worst row. */
INLINE void share_out(const solver *s, worst_case worst)
{
    const double *scores = s->scores.position + worst.row;
    ptrdiff_t classes = s->classes, n = s->Z.n, size = 0;
    for (ptrdiff_t c = 0; c < classes; c++)
        size += scores[c * n] > worst.threshold;
    double shares[] = {0, 1.0 / size};
    for (ptrdiff_t c = 0; c < classes; c++)
        s->shares[c] = shares[scores[c * n] > worst.threshold];
}

/* One step from the worst case, whose shares are set. Returns the next. */
INLINE worst_case take_step(solver *s, worst_case worst)
{
    /* The last step has no momentum, so that it ends on w. */
    double t = ++s->steps;
    stride step = {1 / ((t + 1) * sqrt(t + 1)), t > 2 && t < s->max_steps ? (t - 2) / (t + 1) : 0};

    const double *row = row_and_products(&s->Z, worst.row, s->values);
    worst_case next = advance_scores(s, row + s->Z.width, worst.phi, step);
    vec linear = all(0);
    double added = 0;
    for (ptrdiff_t k = 0; k < s->classes; k++)
        linear += advance_mu(s, class_in_turn(s, k), row, step);
    for (ptrdiff_t k = 0; k < s->classes; k++) {
        ptrdiff_t c = class_in_turn(s, k);
        added += s->Z.n > HEAD ? follow_signs(s, c, 1) : follow_signs(s, c, 0);
    }
    s->linear = sum_of(linear) + added;
    return next;
}

/* Compute from μ and its velocity all that the steps only update. */
APART void refresh(solver *s)
{
    ptrdiff_t n = s->Z.n, width = s->Z.width;
    s->linear = 0;
    for (ptrdiff_t j = 0; j < s->classes * width; j++) {
        s->mu.slope[j] = slope_at(s->mu.position[j], s->tau[j], s->lambda[j]);
        s->linear += s->mu.slope[j] * s->mu.position[j];
    }
    for (ptrdiff_t c = 0; c < s->classes; c++) {
        motion mu = part_of(s->mu, c * width), scores = part_of(s->scores, c * n);
        multiply(s->Z, 3, (double *[]){mu.position, mu.velocity, mu.slope},
                 (double *[]){scores.position, scores.velocity, scores.slope});
    }
    s->worst = worst_row(s->scores.position, s->classes, n, s->worst.phi, s->values);
}

/* Whether the subgradient is zero. Then no later step can do better: one-row tasks end here. */
INLINE int at_minimum(const solver *s, worst_case worst)
{
    for (ptrdiff_t c = 0; c < s->classes; c++)
        for (ptrdiff_t j = 0; j <= s->Z.d; j++) {
            double pull = s->shares[c] * s->Z.columns[j * s->Z.n + worst.row];
            if (pull != -s->mu.slope[c * s->Z.width + j])
                return 0;
        }
    return 1;
}

int SOLVE(solver *s, ptrdiff_t count)
{
    size_t bytes = s->classes * s->Z.width * sizeof(double);
    for (;; count--) {
        if (count == 0)
            return 0;
        if (s->steps % REFRESH_EVERY == 0)
            refresh(s);
        share_out(s, s->worst);
        double f = 1 + s->linear + s->worst.phi;
        if (f < s->lowest) {
            s->lowest = f;
            memcpy(s->best, s->mu.position, bytes);
            if (at_minimum(s, s->worst))
                break;
        }
        if (s->steps == s->max_steps)
            break;
        s->worst = take_step(s, s->worst);
    }

    /* Report f as computed from the best μ itself. */
    memcpy(s->mu.position, s->best, bytes);
    refresh(s);
    s->lowest = 1 + s->linear + s->worst.phi;
    return 1;
}
