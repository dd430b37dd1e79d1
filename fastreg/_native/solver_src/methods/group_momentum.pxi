"""Shuffled block descent with momentum, for groups and tasks on dense X.

As in momentum.pxi, the columns and the residual's change from an exact anchor are in single
precision, and a round that does not lower the objective is dropped. The coefficients are doubles.

A sweep soon finds a group's direction, but its norm settles slowly, and the gap feels that at first
order. So each wide group is then summed along its direction into one column, and the same sweeps
settle the norms on those: a non-negative garrote (Yuan and Lin 2006, section 4).

A block's variables are u / unit, in its eigenvectors.
"""


cdef struct GroupMomentum:
    Copies copies
    BlockSweep work
    Block* blocks  # that take part, in the working set's order,
    SingleBlock* singles  # and as they are swept, in any order; then the same for their norms
    Py_ssize_t count, columns
    double* records  # room for the sweeps' scratch, the norms' records and the blocks'
    double* norm_records
    float* vectors
    float* images
    double unit
    uint64_t seed
    double threshold  # the gain of a sweep over whole groups at which their norms are the rest
    double slack  # the gap over the sweeps' estimate of it


cdef int list_blocks(Solver* s, GroupMomentum* g) except -1 nogil:
    """Those that are not idle, with their copies. Return False if those ran out of room."""
    cdef Py_ssize_t start = 0, K = s.design.n_vectors
    cdef const Copy* copy
    cdef Block* block
    g.count = g.columns = 0
    reserve(s.pool, &g.blocks, s.size // K * sizeof(Block))
    reserve(s.pool, &g.singles, 2 * (s.size // K) * sizeof(SingleBlock))
    while start < s.size:
        if s.coordinates[start].is_idle:
            start = run_end(s, s.columns, start, s.size)
            continue
        block = g.blocks + g.count
        block[0] = (block_at(s, start) if s.coordinates[start].l1
                    else Block(start=start, size=K, coordinates=s.coordinates + start, norm=0,
                               ridge=0, width=0, basis=NULL))
        if not copy_block(s, &g.copies, block, &copy):
            return False
        g.singles[g.count] = SingleBlock(
            columns=copy.columns, record=norms_of(copy), place=g.count, width=copy.width,
            stride=round_up(block.size, 8) if block.size > 1 else 1, is_norm=False, level=0, root=0,
            inverse=0, radius=0)
        g.count, g.columns, start = g.count + 1, g.columns + copy.width, start + block.size
    return True


cdef int open_block_sweeps(Solver* s, GroupMomentum* g, const Guess* guess) except -1 nogil:
    """Anchor the sweeps at the present w, and start them from the guess."""
    cdef BlockSweep* work = &g.work
    cdef Py_ssize_t b, size = 0, largest = 8
    open_copies(s, &g.copies)
    while not list_blocks(s, g):
        forget_copies(&g.copies)
    for b in range(g.count):
        size += record_size(g.singles + b)
        largest = max(largest, g.singles[b].stride)
    work.n, work.K, g.unit = g.copies.n, s.design.n_vectors, sqrt(2 * s.null.loss) or 1
    reserve(s.pool, &g.records, (4 * largest + size + 8 * g.count) * sizeof(double))
    reserve(s.pool, &g.vectors, 2 * work.K * work.n * sizeof(float))
    work.products, work.steps, work.apart = g.records, g.records + 2 * largest, largest
    memset(work.products, 0, 4 * largest * sizeof(double))
    work.residual = <float*> memset(g.vectors, 0, 2 * work.K * work.n * sizeof(float))
    work.earlier = g.vectors + work.K * work.n
    g.norm_records = g.records + 4 * largest
    cdef double* record = g.norm_records + 8 * g.count
    for b in range(g.count):
        if describe_block(s, g, b, guess, record):
            simd.add_block(work, g.singles + b, g.singles + min(b + 1, g.count - 1), work.steps,
                           work.residual)
        record += record_size(g.singles + b)
    return 0


cdef inline Py_ssize_t record_size(const SingleBlock* single) noexcept nogil:
    return round_up(single.stride * (ROOT if single.width == 1 else N_BLOCK_FIELDS), 8)


cdef inline double* field_of(const SingleBlock* single, Py_ssize_t field) noexcept nogil:
    return single.record + field * single.stride


cdef bint describe_block(Solver* s, GroupMomentum* g, Py_ssize_t b, const Guess* guess,
                         double* record) noexcept nogil:
    """Fill its record. Return whether it starts away from the anchor, by `work.steps`."""
    cdef SingleBlock* single = g.singles + b
    cdef const Block* block = g.blocks + b
    cdef const Coordinate* c = block.coordinates
    cdef const double* norms = single.record
    cdef Py_ssize_t i, size = block.size
    cdef bint moves = guess != NULL and (block.norm > 0 or not c.l1)
    cdef double root, scale = group_scale(c), by_unit = 1 / g.unit, inverse = by_unit / scale
    single.record = <double*> memset(record, 0, record_size(single) * sizeof(double))
    cdef double* now = field_of(single, NOW)
    cdef double* anchor = field_of(single, BEFORE)
    cdef double* slope = field_of(single, SLOPE)
    for i in range(size):
        if single.width > 1:
            scale = c[i].l1
            inverse = by_unit / scale
        anchor[i], slope[i] = c[i].w * scale * by_unit, s.correlation[block.start + i] * inverse
        now[i] = guess.w[block.start + i] * scale * by_unit if moves else anchor[i]
    for i in range(ROOT if single.width > 1 else 0):
        rotate(s, block, field_of(single, i), False)
    root = single.root = simd.maximum(norms, single.width)
    for i in range(size):
        if single.width > 1:
            root = field_of(single, ROOT)[i] = norms[i % single.width]
            field_of(single, CURVATURE)[i] = root * root + block.ridge
        g.work.steps[i] = root * (anchor[i] - now[i])
    single.level = s.l1_level * by_unit if c.l1 else 0
    single.inverse, single.radius = 1 / (root * root + block.ridge), block.norm * by_unit
    return moves


cdef Py_ssize_t run_sweeps(Solver* s, GroupMomentum* g, SingleBlock* blocks, double gain,
                           double gap, Py_ssize_t most) except -1 nogil:
    """Sweep until one gains under `gain`, or leaves an estimated gap under `gap`. Count them."""
    cdef BlockSweep* work = &g.work
    cdef Py_ssize_t i, other, sweeps = 0
    cdef double age = 1, floor = 0
    work.blocks, work.m = blocks, g.count
    while sweeps < most:
        for i in range(work.m - 1, 0, -1):
            other = random_below(&g.seed, i + 1)
            blocks[i], blocks[other] = blocks[other], blocks[i]
        work.momentum = (age - 1) / (age + 2)
        simd.sweep_blocks(work)
        age, sweeps = next_age(age, work.along, work.energy), sweeps + 1
        floor = floor or SINGLE_FLOOR * work.energy
        spend(s.host, (g.columns if blocks == g.singles else g.count) * work.K * work.n / 2.0)
        if not (floor < work.energy < INFINITY and last_gain(g) > gain and estimated_gap(g) > gap):
            break
    return sweeps


cdef inline double last_gain(const GroupMomentum* g) noexcept nogil:
    return g.work.energy * g.unit * g.unit / 2


cdef inline double estimated_gap(const GroupMomentum* g) noexcept nogil:
    """The gap is about the worst error in a group's correlation times the sum of the norms."""
    return sqrt(g.work.worst) * g.work.norms * g.unit * g.unit


cdef Py_ssize_t settle_norms(Solver* s, GroupMomentum* g, double gap,
                             Py_ssize_t most) except -1 nogil:
    """Sweep with the groups' directions fixed, and count the sweeps."""
    cdef SingleBlock* norms = g.singles + g.count
    cdef const SingleBlock* single
    cdef Py_ssize_t b, n = g.work.n
    reserve(s.pool, &g.images, g.count * n * sizeof(float))
    for b in range(g.count):
        norms[b] = g.singles[b]
        if norms[b].width > 1:
            norms[b].record = g.norm_records + 8 * b
            sum_block(g, b, <float*> memset(g.images + b * n, 0, n * sizeof(float)))
        norms[b].place = b
    cdef Py_ssize_t sweeps = run_sweeps(s, g, norms, 0, gap, most)
    for b in range(g.count):
        single = g.singles + norms[b].place
        if norms[b].is_norm:
            rescale(field_of(single, PULL), norms[b].radius, single.width, field_of(single, NOW))
        g.singles[norms[b].place].radius = norms[b].radius
    tally(s.host, GARROTES, 1)
    return sweeps


cdef void sum_block(GroupMomentum* g, Py_ssize_t b, float* image) noexcept nogil:
    """Make a block of a group's norm. One at zero has the direction in which it is pulled."""
    cdef const SingleBlock* single = g.singles + b
    cdef SingleBlock* norm = g.singles + g.count + b
    cdef Py_ssize_t width = single.width
    cdef double* direction = field_of(single, PULL)
    cdef double* steps = g.work.steps
    cdef const double* along = field_of(single, NOW) if single.radius else direction
    cdef double length = sqrt(simd.dot(along, along, width))
    rescale(along, 1 / length if length else 0, width, direction)
    multiply_each(direction, field_of(single, ROOT), width, steps)
    norm.root = sqrt(simd.dot(steps, steps, width)) or single.root
    rescale(steps, 1 / norm.root, width, steps)
    simd.add_block(&g.work, single, g.singles + min(b + 1, g.count - 1), steps, image)
    norm.columns, norm.width, norm.stride, norm.is_norm = image, 1, 1, True
    norm.inverse = 1 / (norm.root * norm.root + g.blocks[single.place].ridge)
    norm.record[<int> NOW] = norm.record[<int> BEFORE] = length if single.radius else 0
    norm.record[<int> SLOPE] = simd.dot(direction, field_of(single, SLOPE), width)


cdef double sweep_whole(Solver* s, GroupMomentum* g, double gain, double gap,
                        Py_ssize_t most) except -1 nogil:
    """Return what the last sweep gained."""
    cdef Py_ssize_t sweeps = run_sweeps(s, g, g.singles, gain, gap, most)
    s.n_iter += sweeps
    tally(s.host, BLOCK_SWEEPS, sweeps)
    return last_gain(g)


cdef double sweep_and_settle(Solver* s, GroupMomentum* g, double gap,
                             Py_ssize_t stop) except -1 nogil:
    """Take turns at directions and norms. Return what the last sweep over whole groups gained."""
    cdef double gain = INFINITY, width = g.columns / <double> g.count
    cdef Py_ssize_t sweeps
    while gain > g.threshold and s.n_iter < stop:
        gain = sweep_whole(s, g, g.threshold, gap, min(DIRECTION_SWEEPS, stop - s.n_iter))
        if not gain < INFINITY:
            break
        sweeps = settle_norms(s, g, gap / 2 if gain <= g.threshold else ROUGH_GAP * estimated_gap(g),
                              <Py_ssize_t> (width * max(stop - s.n_iter, 2)))
        s.n_iter = min(s.n_iter + 1 + <Py_ssize_t> (sweeps / width), s.effort.step_limit)
    return gain


cdef int take_blocks(Solver* s, GroupMomentum* g) except -1 nogil:
    """Move to where the sweeps ended, unless the quadratic is higher there than at the anchor."""
    cdef Py_ssize_t b, i
    cdef const SingleBlock* single
    cdef const Block* block
    cdef Coordinate* c
    cdef double* w
    cdef double gain = 0, radius, scale, square = 0
    for i in range(g.work.K * g.work.n):
        square += <double> g.work.residual[i] * g.work.residual[i]
    for b in range(g.count):
        single = g.singles + b
        block, w, radius = g.blocks + single.place, field_of(single, NOW), single.radius * g.unit
        c, scale = block.coordinates, g.unit / group_scale(block.coordinates)
        rotate(s, block, w, True)
        for i in range(block.size):
            w[i] *= g.unit / c[i].l1 if single.width > 1 else scale
            gain += s.correlation[block.start + i] * (w[i] - c[i].w)
        gain += (block.norm - radius) * (single.level * g.unit
                                         + block.ridge * (block.norm + radius) / 2)
        g.singles[g.count + single.place] = single[0]
    if not gain - square * g.unit * g.unit / 2 >= -NOISE_MARGIN * s.certificate.rounding:
        return 0
    cdef Entries moves = no_entries(s)
    for b in range(g.count):
        single, block = g.singles + g.count + b, g.blocks + b
        c, w = block.coordinates, field_of(single, NOW)
        for i in range(block.size if single.radius or block.norm or not c.l1 else 0):
            push(&moves, s.columns[block.start + i], w[i] - c[i].w, True)
            c[i].w = w[i] if single.radius else 0
    return subtract(s.residual, moves)


cdef int group_momentum_round(Solver* s, const Round* round) except -1 nogil:
    cdef GroupMomentum* g = s.group_momentum
    cdef double aim = BLOCK_AIM * round.target_gap, gain = 0, miss
    cdef Py_ssize_t most = min(steps_left(s), ROUGH_SWEEPS if s.effort.is_rough
                               else <Py_ssize_t> min(round.budget, MOST_BLOCK_SWEEPS))
    mark_idle(s, round)
    open_block_sweeps(s, g, round.guess)
    cdef bint sums = (g.work.K == 1 and g.columns >= LEAST_SUMMED_WIDTH * g.count
                      and not s.effort.is_rough and is_on(GARROTE))
    g.threshold = min(g.threshold, round.target_gap)
    if g.count and sums:
        gain = sweep_and_settle(s, g, aim, s.n_iter + most)
    elif g.count:
        gain = sweep_whole(s, g, 0, aim / g.slack, most)
    take_blocks(s, g)
    certify(s)
    if s.effort.is_rough or not (gain > 0 and estimated_gap(g) > 0 and s.certificate.closable > 0):
        return 0
    if not sums:
        miss = s.certificate.closable / estimated_gap(g) / g.slack
        g.slack *= sqrt(min(max(miss, 1 / MOST_CORRECTION), MOST_CORRECTION))
    elif gain <= g.threshold:
        g.threshold *= min(max(aim / s.certificate.closable, 1 / MOST_CORRECTION), LOOSER_SWEEPS)
    return 0


cdef bint group_momentum_applies(const Solver* s) noexcept nogil:
    cdef Py_ssize_t K = s.design.n_vectors
    return (has_blocks(s) and s.penalty == &group_lasso and s.l1_level > 0 and not s.has_bounds
            and s.residual != &s.by_gram and not is_sparse(s.design) and not s.hessian.is_loose
            and s.hessian.copies == K
            and s.groups.largest // K <= min(MOST_COPIED_WIDTH, s.design.weighting.count)
            and room_for(s, s.size // K) <= copy_capacity(s) and is_on(BLOCK_MOMENTUM))


cdef void start_group_momentum(Solver* s) noexcept nogil:
    s.group_momentum.seed, s.group_momentum.threshold, s.group_momentum.slack = 0, INFINITY, 1


cdef Method group_momentum = Method(
    applies=group_momentum_applies, take_round=group_momentum_round, is_newton=False, cost=NULL,
    start=start_group_momentum, learn=NULL)
