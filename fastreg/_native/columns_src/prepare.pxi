"""Choose the form in which data are solved, and do the work that depends on X alone."""


cdef bint prefers_gram(double n, double p, double entries, double solves) noexcept nogil:
    """Whether the Gram matrix of n rows with this many stored entries repays `solves` alphas."""
    if not is_on(GRAM) or p > MAX_GRAM or not solves:
        return False
    if entries < n * p:  # a sparse product is slow, and must not outgrow the entries themselves
        return p * p <= 2 * entries and entries / n <= SPARSE_GRAM_ENTRIES * solves
    return p <= TINY_GRAM or (p <= n and p <= GRAM_COLUMNS * cbrt(solves * solves))


cdef bint defers_gram(double n, double p, double solves) noexcept nogil:
    """Whether it pays to see first if one target's support stays small."""
    return p >= DEFERRED_GRAM or solves == 1 and p >= LONE_DEFERRED_GRAM and n * p * p > BLAS_WORK


cdef bint expands(double n, double p, double entries) noexcept nogil:
    """Whether to work on a dense copy of sparse X."""
    return is_on(EXPANSION) and n * p <= min(max(entries / EXPANDED_SHARE, TINY_VALUES),
                                             EXPANDED_VALUES)


cdef int prepare(Dataset* dataset, double solves, bint may_shadow, Pool* pool,
                 Host* host) except -1 nogil:
    cdef Design* design = &dataset.design
    cdef bint is_csc = design.sparse.starts != NULL
    cdef double n, p = design.p
    design.weighting.count, design.n_vectors = dataset.n_rows, 1
    design.dense.columns, design.dense.p = dataset.columns, design.p
    if is_csc and dataset.columns:
        select_sparse_columns(design, dataset.columns, pool)
    if is_csc and not dataset.moments.xx and expands(design.sparse.n, p, design.sparse.entries):
        expand_sparse(design, pool)
        is_csc = False
    if dataset.Y.data:
        choose_rows(&design.weighting, pool, dataset.rows, dataset.weights, dataset.n_rows)
        design.by_rows = &sparse_operations if is_csc else &dense_operations
    n = design.weighting.count
    if is_csc:
        weigh_sparse_rows(design, pool)

    if dataset.moments.xx:
        adopt_covariance(design, &dataset.moments, False, pool)
        if is_csc:
            measure_drift_norms(design)
    elif is_csc:
        survey_sparse(design, pool, host)
    elif prefers_gram(n, p, n * p, solves) and (dataset.Y.p > 1 or not defers_gram(n, p, solves)):
        form_gram(design, &dataset.Y, &dataset.moments, pool, host)
    else:
        design.defers_gram = prefers_gram(n, p, n * p, solves)
        may_shadow &= dataset.n_vectors <= SHADOW_VECTORS and is_on(SHADOW)
        survey_dense(design, may_shadow, pool, host)
        design.is_read_seldom = (solves == 1 and has_sketch(design) and p <= STAGED_WIDTH * n
                                 and design.dense.element == FLOAT32
                                 and repays_rows(design, design.p))
    if design.dense.element == PACKED:
        design.by_rows = &packed_operations
    dataset.solved = design
    if dataset.n_vectors > 1:
        dataset.solved = stack_design(design, dataset.n_vectors, pool)
    return 0


cdef Target* open_targets(const Dataset* dataset, Pool* pool) except NULL nogil:
    """What `select_target` fills: an entry for each coefficient vector."""
    cdef Target* targets = <Target*> allocate_zeros(pool, dataset.n_vectors * sizeof(Target))
    cdef Py_ssize_t k
    for k in range(dataset.n_vectors if dataset.moments.xx else 0):
        targets[k].xy = doubles(pool, dataset.design.p)
    return targets


cdef void select_target(Target* targets, const Dataset* dataset, Py_ssize_t t) noexcept nogil:
    """Under squared error, each coefficient vector has a column of Y to itself."""
    cdef Py_ssize_t k, column
    for k in range(dataset.n_vectors):
        column = t * dataset.y_width + min(k, dataset.y_width - 1)
        targets[k].y = columns_from(&dataset.Y, column, max(dataset.y_width - k, 1))
        targets[k].offset = columns_from(&dataset.offsets, t * dataset.n_vectors + k,
                                         dataset.n_vectors - k)
        if dataset.moments.xx:
            describe_target(targets + k, &dataset.design, &dataset.moments, column, targets[k].xy)
        targets[k].excess = dataset.excess[column] if dataset.excess else 0


cdef inline Source columns_from(const Source* source, Py_ssize_t first,
                                Py_ssize_t count) noexcept nogil:
    cdef Source part = source[0]
    part.p = count
    if part.data:
        part.data += first * source.column_stride
    return part
