# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
# cython: initializedcheck=False, auto_pickle=False
"""The loops of AutoIMRC's trees, with their arguments checked. Each has a twin in `_reference`.

All trees are one array of `NODE`s, whose first ones are the roots. A leaf is its own child.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memcpy

import numpy as np

from imrc._arguments import indices, shaped


cdef extern from "_trees.h" nogil:
    enum: N_TRIALS "TRIALS", LEAF
    ctypedef struct Node:
        int32_t column, child
        float low, high
    ctypedef struct Rows:
        Py_ssize_t n, width, classes
        const float *table
        const uint8_t *is_code
        const Py_ssize_t *y
        const float *weights
        float *inside
        float *totals
    uint32_t scramble(uint32_t x)
    Node best_split(Rows r, const int32_t *members, int32_t count, uint32_t seed)
    Node best_step(Rows r, const int32_t *members, int32_t count, uint32_t seed, float ridge)


cdef enum:
    DEEPEST = 24  # few branches get there; it bounds the time that a row takes
    ABREAST = 8  # rows that descend together, so that their loads overlap

TRIALS = N_TRIALS
NODE = np.dtype([("column", "i4"), ("child", "i4"), ("low", "f4"), ("high", "f4")])


cdef int32_t partition(
    Rows r, Node split, int32_t *members, int32_t count, int32_t *spare,
) noexcept nogil:
    """Put the members inside the split first, and count them. Both sides keep their order."""
    cdef int32_t i, inside = 0, member
    cdef float value
    for i in range(count):
        member = members[i]
        value = r.table[member * r.width + split.column]
        members[inside] = spare[i - inside] = member
        inside += (split.low <= value) & (value <= split.high)
    memcpy(members + inside, spare, (count - inside) * sizeof(int32_t))
    return inside


cdef int32_t branch(
    Rows r, Node *nodes, int32_t node, int32_t free, int32_t *members, int32_t count,
    int32_t *spare, uint32_t seed, int depth,
) noexcept nogil:
    """Grow `node` from its members, with further nodes from `free` on. Returns the next free."""
    cdef int32_t i, inside
    nodes[node] = Node(0, node, -INFINITY, INFINITY)
    for i in range(1, count):
        if r.y[members[i]] != r.y[members[0]]:
            break
    else:
        return free
    if count < 2 * LEAF or depth == DEEPEST:
        return free
    cdef Node split = best_split(r, members, count, seed)
    if split.column < 0:
        return free
    split.child = free
    nodes[node] = split
    inside = partition(r, split, members, count, spare)
    free = branch(
        r, nodes, split.child, free + 2, members, inside, spare, scramble(seed - 1), depth + 1)
    return branch(
        r, nodes, split.child + 1, free, members + inside, count - inside, spare,
        scramble(seed - 2), depth + 1)


def _checked(table):
    table = shaped(table, "table", (None, None), np.float32)
    if table.shape[1] < N_TRIALS or not len(table):
        raise ValueError(f"table must have a row, and {N_TRIALS} columns or more")
    return table


def grow(table, is_code, y, weights, Py_ssize_t classes, starts, sizes, uint32_t seed):
    """The nodes of trees that each learn `sizes` rows from their `starts` on, round the end."""
    cdef const float[:, ::1] cells = _checked(table)
    cdef Py_ssize_t n = cells.shape[0], width = cells.shape[1], trees = len(starts), tree, i
    cdef const uint8_t[::1] codes = shaped(is_code, "is_code", (width,), np.uint8)
    cdef const Py_ssize_t[::1] labels = indices(y, "y", n, classes)
    cdef const float[::1] w = shaped(weights, "weights", (n,), np.float32)
    cdef const Py_ssize_t[::1] first = indices(starts, "starts", trees, n + 1)
    cdef const Py_ssize_t[::1] size = indices(sizes, "sizes", trees, n + 1)
    cdef float[::1] inside = np.empty(classes * N_TRIALS, np.float32)
    cdef float[::1] totals = np.empty(classes, np.float32)
    cdef int32_t[:, ::1] members = np.empty((2, n), np.int32)
    result = np.empty(trees + np.sum(sizes, dtype=np.intp), NODE)  # a leaf has two rows or more
    cdef Node[::1] nodes = result
    cdef Rows r = Rows(
        n, width, classes, &cells[0, 0], &codes[0], &labels[0], &w[0], &inside[0], &totals[0])
    cdef int32_t free = trees
    with nogil:
        for tree in range(trees):
            for i in range(size[tree]):
                members[0, i] = first[tree] + i - n * (first[tree] + i >= n)
            free = branch(
                r, &nodes[0], tree, free, &members[0, 0], size[tree], &members[1, 0],
                scramble(seed + tree), 0)
    return result[:free].copy()


def grow_steps(table, is_code, derivatives, int depth, int fewest, float ridge, uint32_t seed):
    """The nodes of one tree for Newton steps, which splits each node of `fewest` rows or more.

    `derivatives` are 2 × classes × rows: the gradients, and then the curvatures.
    """
    cdef const float[:, ::1] cells = _checked(table)
    cdef Py_ssize_t n = cells.shape[0], width = cells.shape[1], node = 0, free = 1
    if not (0 <= depth <= DEEPEST and fewest > 0):
        raise ValueError(f"depth must lie from 0 to {DEEPEST}, and fewest above 0")
    cdef const uint8_t[::1] codes = shaped(is_code, "is_code", (width,), np.uint8)
    cdef const float[:, :, ::1] d = shaped(derivatives, "derivatives", (2, None, n), np.float32)
    cdef Py_ssize_t classes = d.shape[1], room = 2 << depth
    cdef float[:, ::1] sums = np.empty((2, 2 * classes * N_TRIALS), np.float32)
    cdef int32_t[::1] members = np.arange(n, dtype=np.int32), spare = np.empty(n, np.int32)
    # Each node's first member, their count, and its level.
    cdef int32_t[:, ::1] spans = np.zeros((room, 3), np.int32)
    cdef int32_t first, count, inside, level
    result = np.empty(room, NODE)
    cdef Node[::1] nodes = result
    cdef Rows r = Rows(
        n, width, classes, &cells[0, 0], &codes[0], NULL, &d[0, 0, 0], &sums[0, 0], &sums[1, 0])
    spans[0, 1] = n
    with nogil:
        while node < free:
            first, count, level = spans[node, 0], spans[node, 1], spans[node, 2]
            nodes[node] = Node(0, node, -INFINITY, INFINITY)
            if level < depth and count >= fewest:
                nodes[node] = best_step(r, &members[first], count, scramble(seed + node), ridge)
                nodes[node].child = free
                inside = partition(r, nodes[node], &members[first], count, &spare[0])
                spans[free, 0], spans[free + 1, 0] = first, first + inside
                spans[free, 1], spans[free + 1, 1] = inside, count - inside
                spans[free, 2] = spans[free + 1, 2] = level + 1
                free += 2
            node += 1
    return result[:free]


def descend(rows, const Node[::1] nodes, Py_ssize_t trees):
    """Trees × rows: the leaves that they reach."""
    cdef const float[:, ::1] x = shaped(rows, "rows", (None, None), np.float32)
    cdef Py_ssize_t n = x.shape[0], count = nodes.shape[0], tree, block, i, _depth
    cdef int32_t at[ABREAST]
    cdef const float *row[ABREAST]
    cdef int32_t moved, following
    cdef const Node *node
    cdef float value
    cdef bint is_sound = 0 <= trees <= count
    for i in range(count):
        node = &nodes[i]
        is_sound &= (0 <= node.column < x.shape[1]) & (0 <= node.child < count)
    if not is_sound:
        raise ValueError("nodes must hold the roots, and name only nodes and columns that exist")
    result = np.empty((trees, n), np.int32)
    cdef int32_t[:, ::1] leaves = result
    with nogil:
        for tree in range(trees):
            for block in range((n + ABREAST - 1) // ABREAST):
                for i in range(ABREAST):
                    at[i], row[i] = tree, &x[min(block * ABREAST + i, n - 1), 0]
                for _depth in range(DEEPEST):
                    moved = 0
                    for i in range(ABREAST):
                        node = &nodes[at[i]]
                        value = row[i][node.column]
                        following = node.child + ((value < node.low) | (value > node.high))
                        moved |= following ^ at[i]
                        at[i] = min(following, count - 1)
                    if not moved:
                        break
                for i in range(min(ABREAST, n - block * ABREAST)):
                    leaves[tree, block * ABREAST + i] = at[i]
    return result


def tally(leaves, double[:, ::1] counts, y, weights):
    """Add each row's weight to its class in each of its leaves, in `counts` of nodes × classes."""
    cdef const int32_t[:, ::1] reached = shaped(leaves, "leaves", (None, None), np.int32)
    cdef Py_ssize_t n = reached.shape[1], tree, i
    cdef const Py_ssize_t[::1] labels = indices(y, "y", n, counts.shape[1])
    cdef const double[::1] w = shaped(weights, "weights", (n,))
    if np.min(leaves, initial=0) < 0 or np.max(leaves, initial=0) >= counts.shape[0]:
        raise ValueError(f"leaves must lie from 0 to {counts.shape[0] - 1}")
    with nogil:
        for tree in range(reached.shape[0]):
            for i in range(n):
                counts[reached[tree, i], labels[i]] += w[i]


def vote(leaves, counts, y, weights):
    """Rows × classes: the mean of the classes' shares in each row's leaves, less the row itself.

    The row has the class y and that weight in `counts`, nodes × classes. A leaf of −1, or
    one with no other row, abstains.
    """
    cdef const int32_t[:, ::1] reached = shaped(leaves, "leaves", (None, None), np.int32)
    cdef const double[:, ::1] held = shaped(counts, "counts", (None, None))
    cdef Py_ssize_t n = reached.shape[1], classes = held.shape[1], tree, i, c, leaf
    cdef const Py_ssize_t[::1] labels = indices(y, "y", n, classes)
    cdef const double[::1] w = shaped(weights, "weights", (n,))
    if np.max(leaves, initial=-1) >= held.shape[0]:
        raise ValueError(f"leaves must lie below {held.shape[0]}")
    cdef double[:, ::1] shares = np.zeros((n, classes))
    cdef double[::1] voters = np.zeros(n)
    cdef double others
    with nogil:
        for tree in range(reached.shape[0]):
            for i in range(n):
                leaf, others = reached[tree, i], -w[i]
                if leaf < 0:
                    continue
                for c in range(classes):
                    others += held[leaf, c]
                if others <= 0:
                    continue
                others = 1 / others
                for c in range(classes):
                    shares[i, c] += held[leaf, c] * others
                shares[i, labels[i]] -= w[i] * others
                voters[i] += 1
    return shares.base / np.maximum(voters.base, 1)[:, None]
