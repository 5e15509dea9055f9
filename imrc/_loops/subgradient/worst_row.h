/* φ(μ) = max_x φ_x(μ), and the row x and set of classes S that attain it.
 *
 * Scores are (classes, n), so that a vector holds one class of several rows. Ties go to the first
 * row and the smallest set. `values` is scratch for n numbers. Needs lanes.h.
 */

/* Where the maximum of the values first occurs; 0 if all are NaN. */
INLINE ptrdiff_t position_of(double maximum, const double *values, ptrdiff_t n)
{
    /* A branch for each vector would be mispredicted once in every search, even a short one. */
    for (ptrdiff_t first = 0; first < n; first += WORD) {
        uint64_t reached = 0;
        EACH_VECTOR(i, LESSER(WORD, n - first))
            reached |= at_most(all(maximum), AT(values, first + i)) << i;
        if (reached)
            return first + lowest_bit(reached);
    }
    return 0;
}

/* φ_x + 1 for two classes with the scores a and b: the best of either alone, and both. */
INLINE vec value_of_two(vec a, vec b) { return larger(larger(a, b), 0.5 * (a + b) + 0.5); }

/* Given each row's `value_of_two`, and in `top` the largest of each lane. */
INLINE worst_case worst_of_two(const double *scores, ptrdiff_t n, const double *values, vec top)
{
    ptrdiff_t row = position_of(max_of(top), values, n);
    double a = scores[row], b = scores[n + row];
    /* Both classes beat the higher one alone exactly if they lie less than 1 apart. */
    double thresholds[] = {LESSER(a, b), -INFINITY};
    return (worst_case){values[row] - 1, row, thresholds[fabs(a - b) < 1]};
}

/* The worst row if each takes for S its classes above the threshold. An empty S is worth −∞. */
INLINE worst_case worst_above(double threshold, const double *scores, ptrdiff_t classes,
                              ptrdiff_t n, double *values)
{
    vec top = all(-INFINITY);
    EACH_VECTOR(i, n) {
        vec sum = all(-1), size = all(0);
        for (ptrdiff_t c = 0; c < classes; c++) {
            vec score = AT(scores, c * n + i);
            sum = plus_if_above(sum, score, score, all(threshold));
            size = plus_if_above(size, all(1), score, all(threshold));
        }
        AT(values, i) = sum / size;
        top = larger(AT(values, i), top);
    }
    ptrdiff_t row = position_of(max_of(top), values, n);
    return (worst_case){values[row], row, threshold};
}

/* The best S holds exactly the scores above φ. Taking each value found as the next threshold
 * climbs to φ without sorting (Dinkelbach's method), from a good guess in two passes. */
INLINE worst_case worst_row(const double *scores, ptrdiff_t classes, ptrdiff_t n, double guess,
                            double *values)
{
    if (classes == 2) {
        vec top = all(-INFINITY);
        EACH_VECTOR(i, n) {
            AT(values, i) = value_of_two(AT(scores, i), AT(scores, n + i));
            top = larger(AT(values, i), top);
        }
        return worst_of_two(scores, n, values, top);
    }
    worst_case found = worst_above(guess, scores, classes, n, values);
    for (;;) {
        worst_case next = worst_above(found.phi, scores, classes, n, values);
        if (next.phi == -INFINITY && found.phi == -INFINITY) /* the scores have overflowed */
            return (worst_case){NAN, 0, NAN};
        if (!(next.phi > found.phi))
            return next.phi == found.phi ? next : found;
        found = next;
    }
}
