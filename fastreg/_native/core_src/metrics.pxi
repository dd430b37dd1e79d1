"""How well η predicts some rows. A vector has n values for each of K, one run after another."""

cdef enum Metric:
    DEVIANCE, MSE, MAE, MISCLASSIFICATION, AUC, CONCORDANCE

METRICS = "deviance", "mse", "mae", "misclassification", "auc", "concordance"

# The probability of a class that the training rows lack.
cdef double ABSENT = 1e-5
ABSENT_PROBABILITY = ABSENT
# Equal rows of unequal weight get η that differ by rounding, under this share of the largest.
cdef double TIE_SHARE = 1e-13


cdef struct Keyed:
    double key, weight
    int row
    bint compares


# Rows on which solutions are scored.
cdef struct Sample:
    const Dataset* dataset
    Solver* solver
    Target* target
    Py_ssize_t n, K
    double total  # of the weights as they were given
    double* weights  # they sum to 1
    double* y
    double* links  # η of a solution, and then of its unpenalised refit
    double* eta
    double* mean
    # For the share of concordant pairs.
    Keyed* steps
    Py_ssize_t n_steps
    Keyed* order
    int* ranks
    double* tree


cdef int open_sample(Sample* rows, const Dataset* dataset, const PathOptions* options, bint by_link,
                     Pool* pool, Host* host) except -1 nogil:
    cdef const Weighting* weighting = &dataset.design.weighting
    cdef Py_ssize_t i, n = weighting.count, K = dataset.n_vectors
    rows.dataset, rows.n, rows.K = dataset, n, K
    rows.target = open_targets(dataset, pool)
    rows.solver = open_solver(dataset.solved, options, pool, host)
    if not by_link:
        return 0
    rows.weights = doubles(pool, n * (1 + dataset.y_width + 4 * K))
    rows.y = rows.weights + n
    rows.links = rows.y + n * dataset.y_width
    rows.eta, rows.mean = rows.links + 2 * n * K, rows.links + 3 * n * K
    for i in range(n):
        rows.weights[i] = weighting.roots[i] ** 2 if weighting.roots else 1.0 / n
    for i in range(dataset.n_rows):
        rows.total += dataset.weights[i] if dataset.weights else 1
    return 0


cdef int start_sample(Sample* rows, Py_ssize_t t) except -1 nogil:
    cdef Py_ssize_t k
    select_target(rows.target, rows.dataset, t)
    start_target(rows.solver, rows.target)
    for k in range(rows.dataset.y_width if rows.y else 0):
        read_column(&rows.target.y, &rows.dataset.design.weighting, k, rows.y + k * rows.n)
    return 0


cdef const double* relaxed_link(Sample* rows, double share) noexcept nogil:
    """η is linear in the share. Only an absent class has an infinite one."""
    cdef Py_ssize_t i, size = rows.n * rows.K
    cdef const double* penalised = rows.links
    if share == 0 or share == 1:
        return penalised + size * <Py_ssize_t> share
    for i in range(size):
        rows.eta[i] = (1 - share) * penalised[i] + share * penalised[size + i]
    return rows.eta


cdef const double* with_absent_classes(Sample* rows, const double* eta) noexcept nogil:
    """Give the classes whose η is -inf the probability ABSENT."""
    cdef Py_ssize_t i, k, n = rows.n, absent = 0
    cdef double top, total
    for k in range(rows.K):
        absent += eta[k * n] == -INFINITY
    if not absent:
        return eta
    for i in range(n):
        top, total = eta[likeliest(rows, eta, i) * n + i], 0
        for k in range(rows.K):
            total += exp(eta[k * n + i] - top)
        top += log(total * ABSENT / (1 - absent * ABSENT))
        for k in range(rows.K):
            rows.eta[k * n + i] = top if eta[k * n + i] == -INFINITY else eta[k * n + i]
    return rows.eta


cdef inline Py_ssize_t likeliest(const Sample* rows, const double* eta,
                                 Py_ssize_t i) noexcept nogil:
    cdef Py_ssize_t k, best = 0
    for k in range(1, rows.K):
        if eta[k * rows.n + i] > eta[best * rows.n + i]:
            best = k
    return best


cdef void score_eta(Sample* rows, Link kind, Metric metric, const double* eta, double* scores,
                    Py_ssize_t stride) noexcept nogil:
    """Given the deviance in scores[0], write the squared error and then the metric."""
    cdef const double* mean = mean_at(kind, eta, rows.n, rows.K, rows.mean) if kind else NULL
    scores[stride] = mean_error(rows, kind, mean, True) if mean else NAN
    if metric == DEVIANCE or metric == MSE:
        scores[2 * stride] = scores[stride if metric == MSE else 0]
    elif metric == MAE:
        scores[2 * stride] = mean_error(rows, kind, mean, False) if mean else NAN
    elif metric == MISCLASSIFICATION:
        scores[2 * stride] = misclassification(rows, kind, eta)
    else:
        scores[2 * stride] = concordance(rows, eta)


cdef inline double mean_error(const Sample* rows, Link kind, const double* mean,
                              bint squared) noexcept nogil:
    """Summed over K classes or tasks. A proportion is a row of 1 and a row of 0."""
    cdef Py_ssize_t i, k, n = rows.n
    cdef const double* y = rows.y
    cdef double error, m, total = 0
    for k in range(rows.K):
        for i in range(n):
            m = mean[k * n + i]
            if kind == LOGIT:
                error = y[i] * size_of(1 - m, squared) + (1 - y[i]) * size_of(m, squared)
            else:
                error = size_of(m - (<double> (y[i] == k) if kind == SOFTMAX else y[k * n + i]),
                                squared)
            total += rows.weights[i] * error
    return total


cdef inline double size_of(double error, bint squared) noexcept nogil:
    return error * error if squared else fabs(error)


cdef double misclassification(const Sample* rows, Link kind, const double* eta) noexcept nogil:
    cdef Py_ssize_t i
    cdef double total = 0
    for i in range(rows.n):
        if kind == LOGIT:
            total += rows.weights[i] * (1 - rows.y[i] if eta[i] > 0 else rows.y[i])
        elif likeliest(rows, eta, i) != rows.y[i]:
            total += rows.weights[i]
    return total


cdef int by_key(const void* a, const void* b) noexcept nogil:
    cdef double first = (<const Keyed*> a).key, second = (<const Keyed*> b).key
    return (first > second) - (first < second)


cdef int list_pairs(Sample* rows, Metric metric, Pool* pool) except -1 nogil:
    """List in order the steps by which rows join a set, leave it, or are compared with all of it.

    For the AUC the set is the negatives. For Harrell's concordance it is the risk set, going back
    in time; events at one time are compared before they join, and so not with each other.
    """
    cdef Py_ssize_t i, n = rows.n
    cdef const double* y = rows.y
    cdef double w, first, last
    if not rows.steps:
        rows.steps = <Keyed*> allocate_zeros(pool, 4 * n * sizeof(Keyed))
        rows.order = rows.steps + 3 * n
        rows.ranks, rows.tree = integers(pool, n), doubles(pool, n + 1)
    rows.n_steps = 0
    for i in range(n):
        w = rows.weights[i]
        if metric == AUC:
            add_step(rows, 0, w * (1 - y[i]), i, False)
            add_step(rows, 1, w * y[i], i, True)
        elif y[n + i] <= y[2 * n + i]:
            first, last = -4 * y[n + i], -4 * y[2 * n + i]
            add_step(rows, last + 1, w * y[i], i, True)
            add_step(rows, last + 2 * y[i], w, i, False)
            add_step(rows, first + 3, -w, i, False)
    qsort(rows.steps, rows.n_steps, sizeof(Keyed), by_key)
    return 0


cdef inline void add_step(Sample* rows, double key, double weight, int row,
                          bint compares) noexcept nogil:
    rows.steps[rows.n_steps] = Keyed(key=key, weight=weight, row=row, compares=compares)
    rows.n_steps += weight != 0


cdef double concordance(Sample* rows, const double* eta) noexcept nogil:
    """The weighted share of pairs whose compared row has the larger η; a tie counts half.

    The set's weights are in a Fenwick (1994) tree by the rank of η, so this takes n log n.
    """
    cdef Py_ssize_t i, at, rank = 0, members = 0, n = rows.n
    cdef double agreeing = 0, pairs = 0, tie = TIE_SHARE * simd.maximum(eta, n)
    cdef Keyed step
    for i in range(n):
        if eta[i] != eta[i]:
            return NAN
        rows.order[i].key, rows.order[i].row = eta[i], i
    qsort(rows.order, n, sizeof(Keyed), by_key)
    for i in range(n):
        rank += i == 0 or rows.order[i].key > rows.order[i - 1].key + tie
        rows.ranks[rows.order[i].row] = rank
    memset(rows.tree, 0, (n + 1) * sizeof(double))
    for i in range(rows.n_steps):
        step = rows.steps[i]
        at = rows.ranks[step.row]
        if not step.compares:
            members += 1 if step.weight > 0 else -1
            while at <= rank:
                rows.tree[at] += step.weight
                at += at & -at
        elif members:
            agreeing += step.weight * (sum_to(rows.tree, at - 1) + sum_to(rows.tree, at)) / 2
            pairs += step.weight * sum_to(rows.tree, rank)
    return min(max(agreeing / pairs, 0), 1) if pairs > 0 else NAN


cdef inline double sum_to(const double* tree, Py_ssize_t rank) noexcept nogil:
    cdef double total = 0
    while rank:
        total += tree[rank]
        rank &= rank - 1
    return total
