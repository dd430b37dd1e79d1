"""Passes over tall dense X, a panel of rows at a time, for a loss that is a sum over rows.

While a panel is in the processor's cache it gives η, the loss and the gradient at several points;
or its share of a Hessian. Each panel adds to the sums of a fixed slot, and the slots are added in
order, so threads change no bit.
"""


# What a pass finds at one point. With h the rows' curvatures there and h⁰ those of the Hessian:
cdef struct Findings:
    double loss
    double ratio  # max h⁰/h
    double reach  # max ‖x‖·h⁰/h


# One thread's scratch.
cdef struct Desk:
    const double** panel
    const double** chosen
    double** rows
    double* columns
    double* scaled
    double* vectors  # one for each point, and one more


cdef struct Panels:
    Residual* rows
    const Loss* loss
    Py_ssize_t height, stride, count, n_slots, run  # a slot takes `run` panels at a time
    Response* responses  # of each panel
    const double* offset
    Py_ssize_t n_columns, size  # X's columns that can move; and those with the intercept's, last
    int* columns
    # A panel's column is ones·(x - its centre) + shift: weighted and centred, or else raw.
    bint is_raw
    const double* ones
    double* shifts
    double* over_ones
    const double* weights  # over `ones`
    double* curvatures  # h⁰
    double* norms  # ‖x‖ of each row, on the Hessian's columns, each times its `units`
    double* units
    Desk* desks
    double* sums
    Py_ssize_t sums_each

    # The pass under way.
    void (*visit)(const Panels* panels, Desk* desk, Py_ssize_t panel, double* sums) noexcept nogil
    Py_ssize_t first_panel, n_points, n_moved, n_members
    int* moved  # the places at which some point is not zero
    double* steps
    const int* members  # of the Hessian
    double least_leverage
    bint is_single


cdef int lay_panels(Panels* P, Solver* s) except -1 nogil:
    """Once for a solver."""
    cdef Py_ssize_t i, n = s.design.weighting.count, most = s.design.p + 1
    P.rows, P.loss, P.columns, P.n_slots = s.model.rows, s.model.loss, integers(s.pool, most), 1
    for i in range(s.design.p):
        P.columns[P.n_columns] = i
        P.n_columns += can_move(s, i)
    P.size = P.n_columns + s.has_intercept
    P.height = min(round_up(FUSED_PANEL_VALUES // most + 1, PANEL_STEP), MOST_PANEL_ROWS)
    P.stride, P.count = P.height + 8, (n + P.height - 1) // P.height
    while 2 * P.n_slots <= min(min(n // (SLOT_ROWS * most), P.count // 2), MOST_THREADS):
        P.n_slots *= 2
    P.run = min((P.count + P.n_slots - 1) // P.n_slots, LONGEST_RUN // (P.height * most) + 1)
    P.responses = <Response*> allocate_zeros(s.pool, P.count * sizeof(Response))
    P.curvatures, P.norms = zeros(s.pool, n), zeros(s.pool, n)
    P.is_raw = has_raw_panels(P.rows, P.columns, P.n_columns)
    weigh_panels(P, s)
    P.units, P.moved = doubles(s.pool, most), integers(s.pool, most)
    P.steps = doubles(s.pool, most * MOST_POINTS)
    P.desks = <Desk*> allocate(s.pool, P.n_slots * sizeof(Desk))
    for i in range(min(s.host.threads, P.n_slots)):
        P.desks[i].panel = <const double**> allocate(s.pool, 3 * most * sizeof(double*))
        P.desks[i].chosen = P.desks[i].panel + most
        P.desks[i].rows = <double**> P.desks[i].chosen + most
        P.desks[i].columns = doubles(s.pool, (2 * most + MOST_POINTS + 1) * P.stride)
        P.desks[i].scaled = P.desks[i].columns + most * P.stride
        P.desks[i].vectors = P.desks[i].scaled + most * P.stride
    return 0


cdef int weigh_panels(Panels* P, Solver* s) except -1 nogil:
    cdef const Weighting* rows = &s.design.weighting
    cdef double* ones = doubles(s.pool, rows.count)
    cdef Py_ssize_t i
    P.ones, P.shifts = ones, zeros(s.pool, P.size)
    P.over_ones = ones if P.is_raw else doubles(s.pool, rows.count)
    P.weights = s.model.response.weights if P.is_raw else ones
    for i in range(rows.count):
        ones[i] = 1 if P.is_raw else rows.roots[i] if rows.roots else rows.root
        P.over_ones[i] = 1 / ones[i]
    for i in range(P.n_columns if P.is_raw else 0):
        P.shifts[i] = rows.centre[P.columns[i]]
    return 0


cdef int start_panels(Panels* P, Solver* s) except -1 nogil:
    """Give each panel its rows of the present target."""
    cdef const Response* whole = &s.model.response
    cdef Response* d
    cdef Py_ssize_t i, start
    cdef double intercept
    for i in range(P.count):
        d, start = P.responses + i, i * P.height
        d.n, d.K, d.pool, d.unit = min(P.height, whole.n - start), 1, s.pool, 1
        d.weights, d.y, d.parameter = whole.weights + start, whole.y + start, whole.parameter
        d.constant = d.magnitude = 0
        P.loss.open(d, &intercept)
    P.offset = whole.offset
    return 0 if P.is_raw else hold_panels(P.rows, P.columns, P.n_columns)


cdef int pass_over(Panels* P, const double** points, Py_ssize_t count, Py_ssize_t sums_each,
                   double work) except -1 nogil:
    """Visit every panel, at these points. `work` is for one row."""
    cdef Py_ssize_t j, a
    cdef double step
    cdef bint moves
    P.n_points, P.n_moved, P.first_panel, P.sums_each = count, 0, 0, round_up(sums_each, 16)
    for j in range(P.size):
        moves = False
        for a in range(count):
            step = points[a][j] - (simd.dot(P.shifts, points[a], j) if j == P.n_columns else 0)
            P.steps[P.n_moved * count + a], moves = step, moves or step != 0
        P.moved[P.n_moved] = j
        P.n_moved += moves
    reserve(P.rows.pool, &P.sums, P.n_slots * P.sums_each * sizeof(double))
    memset(P.sums, 0, P.n_slots * P.sums_each * sizeof(double))
    while P.first_panel < P.count:
        run_chunks(P.rows.host, fill_slot, P, P.n_slots, P.run * P.height * work)
        P.first_panel += P.n_slots * P.run
    return 0


cdef void fill_slot(void* context, Py_ssize_t slot, int thread) noexcept nogil:
    cdef const Panels* P = <Panels*> context
    cdef Desk* desk = P.desks + thread
    cdef Py_ssize_t panel, count = min(P.count - P.first_panel, P.n_slots * P.run)
    for panel in range(P.first_panel + slot * count // P.n_slots,
                       P.first_panel + (slot + 1) * count // P.n_slots):
        place_panel(P, desk, panel)
        P.visit(P, desk, panel, P.sums + slot * P.sums_each)


cdef void place_panel(const Panels* P, Desk* desk, Py_ssize_t panel) noexcept nogil:
    """Read a panel, and leave each point's η in the desk's vectors."""
    cdef Py_ssize_t a, n = P.responses[panel].n, start = panel * P.height
    cdef double* eta
    read_panel(P.rows, P.columns, P.n_columns, start, n, P.is_raw, desk.columns, P.stride,
               desk.panel)
    desk.panel[P.n_columns] = P.ones + start
    for a in range(P.n_moved):
        desk.chosen[a] = desk.panel[P.moved[a]]
    simd.images(desk.chosen, P.n_moved, P.steps, P.n_points, n, desk.vectors, P.stride)
    for a in range(P.n_points):
        eta = desk.vectors + a * P.stride
        if not P.is_raw:
            multiply_each(eta, P.over_ones + start, n, eta)
        if P.offset:
            add_multiple(P.offset + start, 1, n, eta)


cdef int evaluate_points(Panels* P, const double** points, Py_ssize_t count, double** correlations,
                         Findings* findings) except -1 nogil:
    cdef Py_ssize_t slot, a, j
    cdef const double* sums
    cdef const Findings* found
    P.visit = add_gradients
    pass_over(P, points, count, count * (P.size + 3), count * (P.size + ROW_COST) / 2 + 2 * P.size)
    tally(P.rows.host, GRADIENTS, count)
    tally(P.rows.host, FUSED_PASSES, 1)
    for a in range(count):
        memset(correlations[a], 0, P.size * sizeof(double))
        findings[a] = Findings(loss=0, ratio=0, reach=0)
        for slot in range(P.n_slots):
            sums = P.sums + slot * P.sums_each
            found = <Findings*> (sums + count * P.size) + a
            for j in range(P.size):
                correlations[a][j] += sums[j * count + a]
            findings[a] = Findings(loss=findings[a].loss + found.loss,
                                   ratio=max(findings[a].ratio, found.ratio),
                                   reach=max(findings[a].reach, found.reach))
        add_multiple(P.shifts, -correlations[a][P.size - 1], P.size, correlations[a])
    return 0


cdef void add_gradients(const Panels* P, Desk* desk, Py_ssize_t panel, double* sums) noexcept nogil:
    cdef Response* d = P.responses + panel
    cdef Findings* found = <Findings*> (sums + P.n_points * P.size)
    cdef double* scratch = desk.vectors + MOST_POINTS * P.stride
    cdef double* vector
    cdef Py_ssize_t a, start = panel * P.height
    for a in range(P.n_points):
        vector = desk.vectors + a * P.stride
        found[a].loss += P.loss.evaluate(d, vector, scratch)
        multiply_each(scratch, P.weights + start, d.n, vector)
        P.loss.curvature(d, scratch)
        simd.largest_ratios(P.curvatures + start, scratch, P.norms + start, d.n, &found[a].ratio)
    simd.gradients(desk.panel, P.size, desk.vectors, P.stride, P.n_points, d.n, sums)


cdef int form_hessian(Panels* P, const double* point, const int* members, Py_ssize_t k,
                      double* gram, double* diagonal) except -1 nogil:
    """Write XᵀH⁰X on these places, with zeros elsewhere, and the diagonal of all of XᵀHX.

    H⁰ is H at this point, but for rows under `least_leverage`, which it leaves out.
    """
    cdef Py_ssize_t slot, a, b, size = P.size + packed_row(k)
    cdef double value
    P.visit, P.members, P.n_members = add_hessian, members, k
    pass_over(P, &point, 1, size, k * k / 8.0 + 3 * P.size + ROW_COST)
    tally(P.rows.host, HESSIANS, 1)
    tally(P.rows.host, SINGLE_HESSIANS, P.is_single)
    for slot in range(1, P.n_slots):
        add_multiple(P.sums + slot * P.sums_each, 1, size, P.sums)
    memcpy(diagonal, P.sums + packed_row(k), P.size * sizeof(double))
    memset(gram, 0, P.size * P.size * sizeof(double))
    for a in range(k):
        for b in range(a + 1):
            value = P.sums[packed_row(a) + b]
            if P.is_single:
                value = value / P.units[members[a]] / P.units[members[b]]
            gram[members[a] * P.size + members[b]] = gram[members[b] * P.size + members[a]] = value
    return 0


cdef void add_hessian(const Panels* P, Desk* desk, Py_ssize_t panel, double* sums) noexcept nogil:
    cdef Response* d = P.responses + panel
    cdef Py_ssize_t i, j, a = 0, k = P.n_members, n = d.n, start = panel * P.height
    cdef double* curvatures = P.curvatures + start
    cdef double* norms = P.norms + start
    cdef double* scales = desk.vectors + P.stride
    cdef bint is_member
    P.loss.evaluate(d, desk.vectors, scales)
    P.loss.curvature(d, curvatures)
    multiply_each(P.weights + start, P.over_ones + start, n, scales)
    multiply_each(curvatures, scales, n, scales)
    memset(norms, 0, n * sizeof(double))
    for j in range(P.size):
        is_member = a < k and P.members[a] == j
        sums[packed_row(k) + j] += simd.add_squares(
            desk.panel[j], P.shifts[j], P.units[j] if is_member else 0, scales, n, norms)
        a += is_member
    simd.square_roots(norms, n, norms)
    multiply_each(norms, P.over_ones + start, n, norms)
    for i in range(n):
        if curvatures[i] * norms[i] * norms[i] < P.least_leverage:
            curvatures[i] = scales[i] = 0
    simd.square_roots(scales, n, scales)
    for a in range(k):
        j, desk.rows[a] = P.members[a], sums + packed_row(a)
        if P.is_single:
            simd.to_singles(desk.panel[j], P.shifts[j], P.units[j], scales, n,
                            <float*> desk.scaled + a * (P.height + 16))
        else:
            desk.chosen[a] = desk.scaled + a * P.stride
            simd.centre(desk.panel[j], P.shifts[j], 0, scales, 0, n, desk.scaled + a * P.stride)
    if P.is_single:
        simd.cross_singles(<float*> desk.scaled, P.height + 16, k, n, desk.rows)
    else:
        simd.cross(desk.chosen, desk.chosen, 0, k, n, desk.rows)


cdef void read_point(const Panels* P, const Solver* s, double* w) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(P.n_columns):
        w[j] = coefficient(s, P.columns[j])
    if s.has_intercept:
        w[P.n_columns] = s.model.intercepts[0]


cdef int adopt_point(const Panels* P, Solver* s, const double* w, double loss) except -1 nogil:
    """Make this the solver's solution. Its rows follow only if someone asks for them."""
    cdef Entries absent = no_entries(s)
    cdef Py_ssize_t j
    for j in range(P.n_columns):
        push(&absent, P.columns[j], 0, w[j] != 0 and s.position[P.columns[j]] < 0)
    admit(s, absent)
    s.certificate.support = 0
    for j in range(P.n_columns):
        if s.position[P.columns[j]] >= 0:
            coordinate_of(s, P.columns[j]).w = w[j]
            s.certificate.support += w[j] != 0
    if s.has_intercept:
        s.model.intercepts[0] = w[P.n_columns]
    s.model.value = s.certificate.loss = loss
    s.certificate.objective, s.catch_up = loss + penalty_value(s), place_rows
    return 0


cdef int place_rows(Solver* s) except -1 nogil:
    s.catch_up, s.hessian.is_stale = NULL, True
    place_eta(s)
    return restart_model(s)
