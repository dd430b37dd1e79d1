"""Genotypes at two bits each, as in a PLINK .bed file. They are dense X with another `gather`.

A marker takes four values, so its statistics follow from the weight of each code. The codes also
serve as their own shadow: the residual is rounded and laid out by sample, with zeros for samples
that do not count, and so folds, slices and weights all use one integer kernel.
"""

cdef enum:
    MISSING = 1  # the code
    SAMPLE_BLOCK = 1024
    PACKED_AT_ONCE = 2048  # columns, so that other bytes are soon given up
    SPARSEST_SAMPLES = 32  # if fewer than one in so many count, they are read one by one


cdef inline Py_ssize_t sample_at(const Source* source, const Weighting* rows,
                                 Py_ssize_t place) noexcept nogil:
    cdef Py_ssize_t row = row_at(rows, place)
    return source.packing.samples[row] if source.packing.samples else row


cdef inline Py_ssize_t marker_at(const Source* source, Py_ssize_t place) noexcept nogil:
    """Covariates have negative numbers, which rise to -1."""
    cdef Py_ssize_t j = column_at(source, place)
    if source.packing.columns:
        j = source.packing.columns[j]
    return j - source.packing.n_covariates


cdef inline const uint8_t* codes_of(const Source* source, Py_ssize_t marker) noexcept nogil:
    return <const uint8_t*> source.data + marker * source.column_stride


cdef inline void note_mean(const Source* source, Py_ssize_t marker,
                           const double* counts) noexcept nogil:
    """Threads that race here write the same value."""
    source.packing.means[marker] = ((2 * counts[0] + counts[2])
                                    / max(counts[0] + counts[2] + counts[3], 1))


cdef inline void list_known(const Source* source, double* values) noexcept nogil:
    cdef int least = source.packing.least
    values[0], values[MISSING], values[2], values[3] = least + 2, least, least + 1, least


cdef inline void list_values(const Source* source, Py_ssize_t marker,
                             double* values) noexcept nogil:
    """What each code stands for. A marker's mean is worked out when it is first wanted."""
    cdef const Packing* packing = &source.packing
    if packing.means and packing.means[marker] < 0:
        simd.count_codes(codes_of(source, marker), packing.n_samples, NULL, packing.n_samples,
                         values)
        note_mean(source, marker, values)
    list_known(source, values)
    if packing.means:
        values[MISSING] = packing.means[marker]


cdef void unpack(const Source* source, const Weighting* rows, Py_ssize_t start, Py_ssize_t length,
                 const int* columns, Py_ssize_t m, double** out) noexcept nogil:
    cdef const Packing* packing = &source.packing
    cdef int samples[SAMPLE_BLOCK]
    cdef double values[4]
    cdef const double* covariate
    cdef const uint8_t* codes
    cdef double* to
    cdef Py_ssize_t c, i, marker, first, count, done = 0
    cdef bint is_listed = rows.index or packing.samples
    cdef int strays
    while done < length:
        count, strays = min(SAMPLE_BLOCK, length - done), 0
        first = sample_at(source, rows, start + done)
        for i in range(count if is_listed else 0):
            samples[i] = sample_at(source, rows, start + done + i)
            strays |= samples[i] - <int> i != first
        for c in range(m):
            marker, to = marker_at(source, columns[c]), out[c] + done
            if marker < 0:
                covariate = packing.covariates + (marker + packing.n_covariates) * packing.n_samples
                for i in range(count):
                    to[i] = covariate[samples[i] if strays else first + i]
                continue
            codes = codes_of(source, marker)
            list_values(source, marker, values)
            if not strays:
                simd.decode(codes, first, count, values, to)
            for i in range(count if strays else 0):
                to[i] = values[code_at(codes, samples[i])]
        done += count


# The survey

cdef struct Census:
    Design* design
    const uint8_t* chosen  # the samples that count, packed; NULL: all, unless there are
    const double* weights  # by sample
    bint is_whole


cdef bint span_samples(Design* design) noexcept nogil:
    """Note where the samples that count lie. Return whether it pays to read all that lie there."""
    cdef Py_ssize_t i, sample, first = design.dense.packing.n_samples, last = 0
    for i in range(design.weighting.count):
        sample = sample_at(&design.dense, &design.weighting, i)
        first, last = min(first, sample), max(last, sample)
    design.shadow.first = first // 4 * 4
    design.shadow.span = last + 1 - design.shadow.first
    return design.shadow.span <= SPARSEST_SAMPLES * design.weighting.count


cdef int survey_packed(Design* design, Pool* pool, Host* host) except -1 nogil:
    cdef const Weighting* rows = &design.weighting
    cdef Shadow* shadow = &design.shadow
    cdef Census census = Census(design=design, chosen=NULL, weights=NULL, is_whole=False)
    cdef int* repeats = <int*> allocate_zeros(pool, shadow.span * sizeof(int))
    cdef uint8_t* chosen = <uint8_t*> allocate_zeros(pool, shadow.span // 4 + 1)
    cdef double* weights
    cdef Py_ssize_t i, at
    allocate_statistics(design, pool)
    for i in range(rows.count):
        at = sample_at(&design.dense, rows, i) - shadow.first
        repeats[at] += 1
        shadow.repeats = max(shadow.repeats, repeats[at])
        chosen[at // 4] |= 1 << 2 * (at % 4)
    if rows.roots or shadow.repeats > 1:
        census.weights = weights = zeros(pool, shadow.span)
        for i in range(rows.count):
            weights[sample_at(&design.dense, rows, i) - shadow.first] += root_at(rows, i) ** 2
    elif rows.count == design.dense.packing.n_samples:
        census.is_whole = True
    else:
        census.chosen = chosen
    if is_on(SHADOW):
        shadow.errors, shadow.fills = doubles(pool, design.p), <uint8_t*> allocate(pool, design.p)
    return survey_in_pieces(host, survey_markers, &census, design.p,
                            shadow.span / (1.0 if census.weights else 8.0) + 100)


cdef int survey_markers(void* context, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
    cdef const Census* census = <Census*> context
    cdef Design* design = census.design
    cdef const Source* source = &design.dense
    cdef const uint8_t* codes
    cdef double shares[4]
    cdef Py_ssize_t j, marker
    for j in range(start, stop):
        marker = marker_at(source, j)
        if marker < 0:
            survey_dense_columns(design, j, j + 1)
            continue
        codes = codes_of(source, marker) + design.shadow.first // 4
        if census.weights:
            simd.weigh_codes(codes, design.shadow.span, census.weights, shares)
        else:
            simd.count_codes(codes, design.shadow.span, census.chosen, design.weighting.count,
                             shares)
        if census.is_whole and source.packing.means:
            note_mean(source, marker, shares)
        survey_marker(design, j, marker, shares)
    return 0


cdef inline void survey_marker(Design* design, Py_ssize_t j, Py_ssize_t marker,
                               double* shares) noexcept nogil:
    """`shares` are in proportion to the weight of each code."""
    cdef double values[4]
    cdef double offset = 0, variance = 0
    cdef double scale = 1 / (shares[0] + shares[1] + shares[2] + shares[3])
    cdef Py_ssize_t k, commonest = 0
    if shares[MISSING]:
        list_values(&design.dense, marker, values)
    else:
        list_known(&design.dense, values)
    for k in range(4):
        shares[k] *= scale
        commonest = k if shares[k] > shares[commonest] else commonest
    # Counting from a value that occurs makes a constant column's spread exactly zero.
    cdef double origin = values[commonest]
    for k in range(4):
        offset += shares[k] * (values[k] - origin)
    for k in range(4):
        variance += shares[k] * (values[k] - origin - offset) ** 2
    set_centre(design, j, origin, offset)
    design.variance[j] = variance
    design.weighting.square[j] = variance + (0 if design.has_intercept else (origin + offset) ** 2)
    design.drift_norm[j] = sqrt(design.weighting.square[j])
    level_rounding(design, j, origin + offset)
    cdef double lacking = PACKED_UNIT * (values[0] - values[MISSING])
    if design.shadow.fills:
        design.shadow.fills[j] = <uint8_t> (lacking + 0.5)
        # The last term is for the rounding in taking the centre out of a product.
        design.shadow.errors[j] = (fabs(design.shadow.fills[j] - lacking) / PACKED_UNIT
                                   * sqrt(shares[MISSING]) + 16 * DBL_EPSILON)


# The screen

cdef struct PackedScan:
    Scan scan
    double total  # of the residual's codes


cdef int packed_bounds(Residual* r, const int* columns, Py_ssize_t m, double* out) except -1 nogil:
    """As `shadow_bounds`. The codes bear no weights, so it is sqrt(weight) * r that is rounded."""
    cdef const Design* design = r.design
    cdef const Weighting* rows = r.weighting
    cdef Py_ssize_t i, code, total = 0, n = rows.count
    cdef Py_ssize_t size = round_up(design.shadow.span, 4 * PACKED_BLOCK) * sizeof(int16_t)
    cdef double root, most = 0, lost = 0, norm = sqrt(simd.dot(r.values, r.values, n))
    if not m:
        return 0
    for i in range(n):
        most = max(most, fabs(r.values[i] * root_at(rows, i)))
    # A sample that is repeated gets the sum of its rows' codes.
    cdef double limit = 32767 // design.shadow.repeats if most > 1e-290 else 0
    cdef double scale = limit / most if limit else 0, step = most / limit if limit else 0
    reserve(r.pool, &r.codes, size)
    memset(r.codes, 0, size)
    for i in range(n):
        root = root_at(rows, i)
        code = <int> (r.values[i] * root * scale + 32768.5) - 32768
        r.codes[packed_place(sample_at(&design.dense, rows, i) - design.shadow.first)] += code
        total += code
        lost += (r.values[i] - (code * step / root if code else 0)) ** 2

    cdef PackedScan packed
    cdef Scan* scan = &packed.scan
    scan.design, scan.codes, scan.columns, scan.out = design, r.codes, columns, out
    scan.step, scan.error = step, sqrt(lost) + 8 * DBL_EPSILON * norm
    scan.coded_norm, packed.total = norm + scan.error, total
    run_in_pieces(r.host, scan_markers, &packed, m, design.shadow.span / 12.0 + 20)
    for i in range(m if design.dense.packing.n_covariates else 0):
        if marker_at(&design.dense, columns[i]) < 0:
            out[i] = fabs(dense_dot(r, columns[i]))
    return 0


cdef void scan_markers(void* context, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef PackedScan packed = (<PackedScan*> context)[0]
    cdef const Scan* scan = &packed.scan
    cdef const Design* design = scan.design
    cdef const uint8_t* group[8]
    cdef uint8_t fills[4]
    cdef double lacking[4]
    cdef double product, most = design.dense.packing.least + 2
    cdef Py_ssize_t c, j
    while start < stop:
        for c in range(8):
            j = scan.columns[min(start + c, stop - 1)]
            group[c] = (codes_of(&design.dense, max(marker_at(&design.dense, j), 0))
                        + design.shadow.first // 4)
            if c < 4:
                fills[c] = design.shadow.fills[j]
        simd.packed_dots(group, group + 4, fills, (design.shadow.span + 3) // 4, scan.codes,
                         lacking)
        for c in range(min(4, stop - start)):
            j = scan.columns[start + c]
            product = (most - design.weighting.centre[j]) * packed.total - lacking[c] / PACKED_UNIT
            scan.out[start + c] = (fabs(product) * scan.step
                                   + design.shadow.errors[j] * scan.coded_norm
                                   + design.drift_norm[j] * scan.error)
        start += 4


# Packing

cdef struct Packer:
    const Source* counts
    uint8_t* out
    Py_ssize_t stride
    int least, limit
    bint is_exceeded


cdef int pack_if_genotypes(Design* design, Pool* pool, Host* host) except -1 nogil:
    """Bytes from 0 to 2, or from -1 to 1, are read once, into a quarter of a shadow's room."""
    cdef Source counts = design.dense
    cdef Packer packer = Packer(counts=&counts, out=NULL, stride=(counts.n + 3) // 4, least=0,
                                limit=1 if counts.element == BOOLEAN else 2, is_exceeded=False)
    packer.out = <uint8_t*> allocate(pool, counts.p * packer.stride)
    run_in_pieces(host, pack_columns, &packer, counts.p, counts.n / 2.0)
    if packer.is_exceeded and counts.element == INT8:
        packer.least, packer.is_exceeded = -1, False
        run_in_pieces(host, pack_columns, &packer, counts.p, counts.n / 2.0)
    if not packer.is_exceeded:
        memset(&design.dense, 0, sizeof(Source))
        design.dense.element, design.dense.data = PACKED, <const char*> packer.out
        design.dense.n, design.dense.p = counts.n, counts.p
        design.dense.packing.least = packer.least
        design.dense.column_stride, design.dense.packing.n_samples = packer.stride, counts.n
    return 0


cdef void pack_columns(void* context, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Packer* packer = <Packer*> context
    cdef const Source* counts = packer.counts
    cdef Py_ssize_t first, m
    while start < stop and not packer.is_exceeded:
        first, m = column_at(counts, start), 1
        while start + m < stop and m < PACKED_AT_ONCE and (
                column_at(counts, start + m) == first + m):
            m += 1
        if simd.pack(<const uint8_t*> counts.data + first * counts.column_stride, counts.row_stride,
                     counts.column_stride, counts.n, m, <uint8_t> packer.least,
                     packer.out + start * packer.stride, packer.stride) > packer.limit:
            packer.is_exceeded = True
        start += m
