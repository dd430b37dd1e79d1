# The interface of `columns`: memory, kernels, and the columns of X however they are stored.
from libc.stdint cimport int8_t, int16_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

# Memory

cdef struct Allocation:
    Allocation* next
    Allocation** link  # the pointer that points here
    void* start
    size_t size


# Owns allocations until `release`, so that no error path has anything else to free.
cdef struct Pool:
    Allocation* first


cdef void* allocate(Pool* pool, size_t size) except NULL nogil
cdef void* allocate_zeros(Pool* pool, size_t size) except NULL nogil
cdef int grow(Pool* pool, void* pointer, size_t size) except -1 nogil
cdef void* hand_over(void* data, size_t size, Pool* pool) except NULL nogil
cdef void release(Pool* pool) noexcept nogil


cdef inline int reserve(Pool* pool, void* pointer, size_t size) except -1 nogil:
    """Grow the array at *pointer, which may be NULL, to `size` bytes, keeping its contents."""
    cdef Allocation* data
    memcpy(&data, pointer, sizeof(void*))
    return 0 if data and size <= (data - 1).size else grow(pool, pointer, size)


cdef inline double* doubles(Pool* pool, Py_ssize_t count) except NULL nogil:
    return <double*> allocate(pool, count * sizeof(double))


cdef inline double* zeros(Pool* pool, Py_ssize_t count) except NULL nogil:
    return <double*> allocate_zeros(pool, count * sizeof(double))


cdef inline int* integers(Pool* pool, Py_ssize_t count) except NULL nogil:
    return <int*> allocate(pool, count * sizeof(int))


cdef inline Py_ssize_t round_up(Py_ssize_t count, Py_ssize_t multiple) noexcept nogil:
    return (count + multiple - 1) // multiple * multiple


# The host: the core's one link to Python

cdef enum Counter:
    TINY_TARGETS, RESUMED, SETTLED, SWEEPS, NEWTON_STEPS, CG_STEPS, DUAL_STEPS, FACTOR_UPDATES,
    REFACTORISATIONS, GRAM_MATRICES, COLUMNS_BOUNDED, COLUMNS_READ, GRADIENTS, HESSIANS, GARROTES,
    SHUFFLED_SWEEPS, BLOCK_SWEEPS, FUSED_PASSES, SINGLE_HESSIANS, SCHUR_STEPS, N_COUNTERS


# Work is counted in multiply-adds.
cdef struct Host:
    void* scheduler  # a borrowed Scheduler, or None
    Py_ssize_t threads  # how many a loop may use
    double unreported_work
    Py_ssize_t finished  # units of progress since the last report
    int64_t counts[<int> N_COUNTERS]

ctypedef void (*Task)(void* context, Py_ssize_t start, Py_ssize_t stop) noexcept nogil
ctypedef int (*Survey)(void* context, Py_ssize_t start, Py_ssize_t stop) except -1 nogil
ctypedef void (*Chore)(void* context, Py_ssize_t chunk, int thread) noexcept nogil

cdef enum:
    REPORT_WORK = 30_000_000  # some ten milliseconds

cdef int report(Host* host) except -1 nogil
cdef int run_chunks(Host* host, Chore chore, void* context, Py_ssize_t count,
                    double work_each) except -1 nogil
cdef int run_in_pieces(Host* host, Task task, void* context, Py_ssize_t count,
                       double work_each) except -1 nogil
cdef void publish_counts(Host* host) noexcept


cdef inline int spend(Host* host, double work) except -1 nogil:
    """Count work, and now and then let Python show progress or raise KeyboardInterrupt."""
    host.unreported_work += work
    return report(host) if host.unreported_work > REPORT_WORK else 0


cdef inline void tally(Host* host, Counter counter, Py_ssize_t count) noexcept nogil:
    host.counts[<int> counter] += count


# Levers

cdef enum Lever:
    SIDE_BY_SIDE, RESUMING, SETTLING, WARM_START, WORKING_SET, SKIPPING, SHADOW, GRAM, NEWTON, PREDICTION,
    STALE_FACTOR, CONJUGATE, DUAL, STALE_HESSIAN, SKETCH, EXPANSION, GARROTE, INDICATORS, MOMENTUM,
    LANES, STAGES, BLOCK_MOMENTUM, FUSED, SINGLE_HESSIAN, TABULAR


cdef unsigned switched_off


cdef inline bint is_on(Lever lever) noexcept nogil:
    return not (switched_off >> lever) & 1


# Kernels

cdef extern from "simd/simd.h" nogil:
    enum: CODE_ALIGNMENT, CODE_BLOCK, SMALL_SIDE, INDICATOR_WORDS, PACKED_BLOCK, PACKED_UNIT
    unsigned code_at(const uint8_t* codes, size_t sample)
    size_t packed_place(size_t sample)
    void PREFETCH(const void* address)
    Py_ssize_t packed_row(Py_ssize_t row)

    ctypedef struct Compressed:
        const double* values
        const int* rows
        const int64_t* starts
        const int64_t* stops
        Py_ssize_t n, entries
        bint has_explicit

    enum: MOST_LANES, SLOPE_ABOVE, SLOPE_BELOW, KINK, SQUARE, INVERSE, MEAN, STEP, EARLIER_STEP
    enum: N_FIELDS
    Py_ssize_t four_size(int is_narrow)

    ctypedef struct Span:
        uint32_t first, count, place

    ctypedef struct Shuffled:
        const char* entries
        bint is_narrow
        Py_ssize_t n, m, active
        float margin
        Span* spans
        Span* order
        float* records
        float* limits
        float* weights
        float* residual
        float* earlier
        float total[MOST_LANES]
        float momentum[MOST_LANES]
        float energy[MOST_LANES]
        float along[MOST_LANES]
        uint64_t seed

    enum: NOW, BEFORE, SLOPE, ROOT, CURVATURE, PULL, N_BLOCK_FIELDS

    ctypedef struct SingleBlock:
        const float* columns
        double* record
        int place, width, stride
        bint is_norm
        double level, radius, root, inverse

    ctypedef struct BlockSweep:
        SingleBlock* blocks
        Py_ssize_t m, n, K
        float* residual
        float* earlier
        double* products
        double* steps
        Py_ssize_t apart
        double momentum, energy, along, worst, norms

    ctypedef struct Guesser:
        float* gram
        double* norm
        double* inverse
        double* reach
        double* l1
        double* l2
        double* lower
        double* upper
        Py_ssize_t p

    ctypedef struct Settling:
        Py_ssize_t p, k, steps, most_steps, updates
        const double* gram
        const double* square
        const double* l1
        double* l2
        double* up
        double* down
        double* slope
        double* packed
        double* triangle
        double l1_level, l2_level, margin, loss
        bint is_factored
        int* columns
        double* values
        double* signs

    enum: TABLEAU_SIDE

    ctypedef struct Tableau:
        double* xy
        double* l1
        double* l2
        double* norm
        double* w
        double* up
        double* down
        double* is_out
        double* rise
        double* fall
        Py_ssize_t p, width, k, steps, most_steps
        double y_square, l1_level, l2_level, margin, loss, penalty, scale
        double** gram

    ctypedef struct Slide:
        double* mean
        double* rest
        double* square
        double* wear
        double* added
        double* removed
        double* gram
        double* xy
        Py_ssize_t p, width
        double kept, share_in, share_out, root_in, root_out

    enum: TINY_SIDE, TINY_LANES

    ctypedef struct TinyColumn:
        double norm, centre, l1, l2, lower, upper

    ctypedef struct Tiny:
        Py_ssize_t n, p, heaviest
        const Py_ssize_t* rows
        const double* weights
        const double* columns
        const double* gram
        const TinyColumn* each
        double inverse_trace, tol
        bint has_intercept, has_unpenalised, has_far_bounds

    ctypedef struct Targets:
        const char* y
        Py_ssize_t stride, count
        const double* alpha
        double* coef
        double* intercept
        double* gap
        char* converged
        int64_t* n_iter

    ctypedef struct Kernels:
        const char* name
        double dot(const double* a, const double* b, Py_ssize_t n) nogil
        double maximum(const double* x, Py_ssize_t n) nogil
        void dots(const double** columns, Py_ssize_t m, const double* v, Py_ssize_t n,
                  double* out) nogil
        void subtract(const double** columns, Py_ssize_t m, const double* steps, Py_ssize_t n,
                      double* v) nogil
        void cross(const double** columns, const double** left, Py_ssize_t k, Py_ssize_t m,
                   Py_ssize_t n, double** rows) nogil
        double shifted_sums(const double* x, const double* next, int halvings, double origin,
                            const double* roots, double root, Py_ssize_t n, double* squares) nogil
        void centre(const double* x, double origin, double offset, const double* roots,
                    double root, Py_ssize_t n, double* out) nogil
        void centre_row(const char* row, int is_float32, const double* centre, const double* rest,
                        const char* next, Py_ssize_t p, double* out) nogil
        double sparse_dot(const Compressed* X, int j, const double* weights, const double* v) nogil
        void sparse_sums(const Compressed* X, int j, const double* roots, double root,
                         double* out) nogil
        void sparse_dots(const Compressed* matrix, const int* columns, Py_ssize_t m,
                         const double* weights, const double* v, double* out) nogil
        void sparse_subtract(const double* values, const int* rows, Py_ssize_t count, double step,
                             double* v) nogil
        void sparse_products(const Compressed* X, const int* columns, Py_ssize_t m,
                             const double* centre, const double* table, Py_ssize_t count,
                             double* out) nogil
        void sparse_outer(const Compressed* X, const int* columns, Py_ssize_t m,
                          const double* centre, const double* steps, Py_ssize_t count,
                          double* table) nogil
        void forward(const double* triangle, Py_ssize_t k, double** vectors, Py_ssize_t m) nogil
        void backward(const double* triangle, Py_ssize_t k, double* x) nogil
        void small_cholesky(const double* gram, const double* shifts, Py_ssize_t k,
                            double* triangle) nogil
        void drop_row(double* triangle, Py_ssize_t k, Py_ssize_t row, double* carried,
                      double* work) nogil
        void solve_tiny(const Tiny* tiny, const Targets* targets, Py_ssize_t first) nogil
        bint guess_support(const Guesser* g, const double* xy, double y_norm, double l1_level,
                           double l2_level, int steps, int least, double* w) nogil
        double settle(Settling* q, const double* xy, double y_square) nogil
        double follow_tableau(Tableau* q) nogil
        double slide(const Slide* given) nogil
        double centre_and_measure(const double* x, const double* next, double origin,
                                  double offset, const double* roots, double root, Py_ssize_t n,
                                  double* out, double* square) nogil
        double quantise(const double* x, const double* next, double scale, Py_ssize_t n,
                        int8_t* codes) nogil
        void round_words(const double* x, double scale, Py_ssize_t n, int16_t* v) nogil
        void code_dots(const int8_t* codes, Py_ssize_t n, const int* columns, Py_ssize_t m,
                       const int16_t* v, double* out) nogil
        int indicator_bits(const double* x, Py_ssize_t n, uint64_t* bits, double* step) nogil
        void shared_bits(const uint64_t* bits, Py_ssize_t m, int* out) nogil
        void decode(const uint8_t* codes, Py_ssize_t first, Py_ssize_t n, const double* values,
                    double* out) nogil
        void decoded_dots(const uint8_t** columns, const double* tables, Py_ssize_t m,
                          const double* roots, Py_ssize_t n, const double* v, double* out) nogil
        void subtract_decoded(const uint8_t** columns, const double* tables, Py_ssize_t m,
                              const double* roots, Py_ssize_t n, double* v) nogil
        void count_codes(const uint8_t* codes, Py_ssize_t n, const uint8_t* chosen,
                         Py_ssize_t count, double* counts) nogil
        void weigh_codes(const uint8_t* codes, Py_ssize_t n, const double* weights,
                         double* sums) nogil
        void packed_dots(const uint8_t** columns, const uint8_t** later, const uint8_t* fills,
                         Py_ssize_t n_bytes, const int16_t* v, double* out) nogil
        int pack(const uint8_t* counts, Py_ssize_t row_step, Py_ssize_t column_step, Py_ssize_t n,
                 Py_ssize_t m, uint8_t least, uint8_t* out, Py_ssize_t stride) nogil
        double code_dot(const int8_t* codes, const float* v, Py_ssize_t n) nogil
        void code_subtract(const int8_t* codes, float step, Py_ssize_t n, float* v) nogil
        Py_ssize_t grow_bounds(double* bounds, double kept, const double* norms, double distance,
                               const double* unit, double level, Py_ssize_t p, int* crossed) nogil
        void products(const double** columns, Py_ssize_t m, const double* vectors,
                      Py_ssize_t stride, Py_ssize_t count, Py_ssize_t n, double* out) nogil
        void subtract_products(const double** columns, Py_ssize_t m, const double* steps,
                               Py_ssize_t n, double* vectors, Py_ssize_t stride,
                               Py_ssize_t count) nogil
        void scaled_subtract(const double* x, const double* scales, double step, Py_ssize_t n,
                             double* v) nogil
        double scaled_dot(const double* a, const double* scales, const double* b,
                          Py_ssize_t n) nogil
        void sparse_scaled_subtract(const double* values, const int* rows, Py_ssize_t count,
                                    const double* scales, double step, double* v) nogil
        void exponentials(const double* x, Py_ssize_t n, double* out) nogil
        void logarithms(const double* x, Py_ssize_t n, double* out) nogil
        void logarithms_1p(const double* x, Py_ssize_t n, double* out) nogil
        double logistic(const double* eta, const double* y, const double* weights, Py_ssize_t n,
                        double* mean, double* rest, double* residual) nogil
        void largest_ratios(const double* old, const double* now, const double* norms, Py_ssize_t n,
                            double* most) nogil
        void images(const double** columns, Py_ssize_t m, const double* steps, Py_ssize_t count,
                    Py_ssize_t n, double* vectors, Py_ssize_t stride) nogil
        void gradients(const double** columns, Py_ssize_t m, const double* vectors,
                       Py_ssize_t stride, Py_ssize_t count, Py_ssize_t n, double* out) nogil
        double add_squares(const double* x, double shift, double scale, const double* scales,
                           Py_ssize_t n, double* out) nogil
        void square_roots(const double* x, Py_ssize_t n, double* out) nogil
        void to_singles(const double* x, double shift, double scale, const double* scales,
                        Py_ssize_t n, float* out) nogil
        void cross_singles(const float* columns, Py_ssize_t stride, Py_ssize_t k, Py_ssize_t n,
                           double** rows) nogil
        double divergence(const double* mean, const double* residual, const double* theta, double t,
                          double sign, const double* weights, Py_ssize_t n, Py_ssize_t* done) nogil
        double secular_root(const double* b, const double* curvatures, Py_ssize_t size,
                            double level, double radius) nogil
        void add_block(const BlockSweep* work, const SingleBlock* block, const SingleBlock* next,
                       double* steps, float* vectors) nogil
        void sweep_blocks(BlockSweep* work) nogil
        void (*shuffled_sweep[2])(Shuffled* work) nogil
        void (*weigh_columns[2])(Shuffled* work) nogil
        void (*shuffled_image[2])(const Shuffled* work, float* out) nogil

    void fetch_column(const Compressed* X, const int* columns, Py_ssize_t c, Py_ssize_t m)
    int supported_kernels(const Kernels** tables)


cdef Kernels simd


cdef inline void add_multiple(const double* x, double scale, Py_ssize_t n,
                              double* out) noexcept nogil:
    """out += scale * x"""
    scale = -scale
    simd.subtract(&x, 1, &scale, n, out)


cdef inline void rescale(const double* x, double scale, Py_ssize_t n, double* out) noexcept nogil:
    simd.centre(x, 0, 0, NULL, scale, n, out)


cdef inline void multiply_each(const double* x, const double* y, Py_ssize_t n,
                               double* out) noexcept nogil:
    simd.centre(x, 0, 0, y, 0, n, out)


cdef inline void subtract_constant(const double* x, double constant, Py_ssize_t n,
                                   double* out) noexcept nogil:
    simd.centre(x, constant, 0, NULL, 1, n, out)


cdef inline void subtract_from(double constant, const double* x, Py_ssize_t n,
                               double* out) noexcept nogil:
    simd.centre(x, constant, 0, NULL, -1, n, out)


# The columns of X as the solver sees them: centred if there is an intercept, and with rows
# weighted so that the weights sum to 1. However X is stored, it hides behind `Operations`.

cdef enum Element:
    FLOAT64, FLOAT32, INT8, UINT8, BOOLEAN, PACKED


# Packed genotypes are rows and columns of a whole matrix, whose first columns are covariates.
cdef struct Packing:
    Py_ssize_t n_samples, n_covariates
    const double* covariates  # column-major
    double* means  # of each marker, or negative until needed; NULL: no code is missing
    int least  # what no copy of the allele counts as: 0, or -1
    const int* samples  # NULL: all
    const int* columns  # NULL: all


# A dense matrix where the caller keeps it. Strides are in bytes.
cdef struct Source:
    const char* data
    Py_ssize_t n, p, row_stride, column_stride
    Element element
    Packing packing
    const int* columns  # which p of its columns stand here; NULL: all


# X rounded to int8. Column j is steps[j] * codes[j], give or take a vector of norm errors[j].
cdef struct Shadow:
    int8_t* codes
    double* steps
    double* errors
    # Packed genotypes are their own codes, and have these in place of the first two:
    uint8_t* fills  # the whole number that stands for a column's missing code
    Py_ssize_t first, span  # the samples that count lie here,
    int repeats  # and none counts more often


# The rows of positive weight, their weights, and what the weights make of each column.
cdef struct Weighting:
    Py_ssize_t count
    const int* index  # NULL: every row
    const double* roots  # the weights' square roots; NULL: each is `root`
    double root, least_root
    Py_ssize_t heaviest  # a place in this list
    const double* all_weights  # for sparse X, one for each of its rows; NULL: all are equal
    const double* all_roots
    double* centre  # what is subtracted from each column,
    double* centre_rest  # and what rounding dropped from that: for a large mean it matters
    double* square  # each column's squared norm


cdef inline void times_roots(const Weighting* rows, const double* v, double* out) noexcept nogil:
    simd.centre(v, 0, 0, rows.roots, rows.root, rows.count, out)


# What depends on X alone. Once built it is only read, so threads and targets share it.
cdef struct Design:
    Py_ssize_t p
    const Design* base  # unless NULL, this design is base ⊗ I
    Py_ssize_t n_vectors
    bint has_intercept
    Weighting weighting  # by the sample weights
    Source dense
    Compressed sparse
    Shadow shadow
    const double* gram
    bint is_read_seldom  # by one fit that sweeps on the shadow, and its rows are cheap to read
    bint defers_gram  # a solver whose support grows large forms one of its own
    const Operations* by_rows  # NULL where there are only moments
    double* variance
    double* drift_norm  # |column j · d| <= drift_norm[j] * the size that `drift` gives for d


cdef struct Target:
    Source y  # its data are NULL where there are only moments
    Source offset  # a column for each coefficient vector, or no data
    double* xy  # with `square`, what the Gram form starts from
    double square
    double excess  # the part of `square` that y does not have: see `Moments`
    double centre


# Dense columns, as float64 and ready for the kernels, for as long as they are in use.
cdef struct Cache:
    double** held  # by column; NULL if it is not held
    int* last_used
    int clock
    int* columns
    Py_ssize_t count, capacity
    double** spare
    Py_ssize_t spare_count
    double* overflow  # for parts of columns that found no room
    const double** pointers
    # Packed genotypes:
    uint8_t** codes  # by column, those of the rows that count; NULL where all rows do
    Py_ssize_t code_bytes
    double* decoded  # room for one column
    double** scaled  # scratch, for scaled parts of columns or a band of rows


# One solver's y - Xw, in whatever form suits the storage.
cdef struct Residual:
    const Design* design
    const Weighting* weighting
    const Operations* ops
    Pool* pool
    Host* host
    Py_ssize_t size
    double* values
    double scalar  # sparse: a constant added to every value. Gram: the squared norm
    double* blank  # zeros, for `swap_blank`
    double* anchor  # the weighted residual when `drift` was last called
    double column_cost, cross_cost  # of one step and of one cross-product, in multiply-adds
    double outer_cost  # of a column's outer product; infinite where there are no plain rows
    Py_ssize_t fast_columns  # with more than these in use, single columns are slow to reach
    Cache* cache
    int16_t* codes
    double** table  # sparse: where several residuals are laid side by side
    Residual* base  # of a storage that is built on another,
    void* state  # and what else it keeps


# Several residuals of one storage.
cdef struct Bundle:
    double* values
    double* scalars  # NULL: zeros
    Py_ssize_t stride, count


cdef struct Operations:
    # A column meets few rows, and is centred by way of the residual's scalar.
    bint is_sparse
    # Of a step in one of these columns; NULL where all cost the same.
    double (*mean_cost)(const Design* design, const int* columns, Py_ssize_t m) noexcept nogil

    # Allocate what the other operations need.
    int (*prepare)(Residual* r) except -1 nogil
    # r = y - its centre, which is noted in the target
    int (*reset)(Residual* r, Target* target) except -1 nogil
    # out = X[:, columns].T @ r
    int (*dots)(Residual* r, const int* columns, Py_ssize_t m, double* out) except -1 nogil
    # r -= X[:, columns] @ steps
    int (*subtract)(Residual* r, const int* columns, Py_ssize_t m,
                    const double* steps) except -1 nogil
    # `multiply`, where that needs less than the two above; otherwise NULL.
    int (*multiply)(Residual* r, const int* columns, Py_ssize_t m, const double* v,
                    double* out) except -1 nogil
    # `dots` and `subtract` for one column, as coordinate descent needs them.
    double (*dot)(Residual* r, int column) noexcept nogil
    void (*step)(Residual* r, int column, double step) noexcept nogil
    # rows[a][b] = X[:, columns[k + a]] @ X[:, columns[b]], for a < m and b <= k + a
    int (*cross)(Residual* r, const int* columns, Py_ssize_t k, Py_ssize_t m,
                 double** rows) except -1 nogil
    # r @ r
    double (*square)(Residual* r) noexcept nogil
    # out >= abs(X[:, columns].T @ r), as cheaply as the storage can
    int (*bounds)(Residual* r, const int* columns, Py_ssize_t m, double* out) except -1 nogil
    # Split r into kept * anchor + d, return the size of d, and move the anchor to r.
    double (*drift)(Residual* r, double* kept) noexcept nogil

    # `dots` and `subtract` for several residuals: out and steps have shape (m, vectors.count).
    # `keeps` says that the columns will be wanted again.
    int (*dots_many)(Residual* r, const int* columns, Py_ssize_t m, Bundle vectors, bint keeps,
                     double* out) except -1 nogil
    int (*subtract_many)(Residual* r, const int* columns, Py_ssize_t m, const double* steps,
                         Bundle vectors) except -1 nogil

    # The rest need rows. To and from a plain vector, with a value for each row that counts:
    void (*assign)(Residual* r, const double* v) noexcept nogil
    void (*extract)(Residual* r, double* out) noexcept nogil
    # Such a vector as the next three take it, in `buffer` (of r.size) unless it serves as it is.
    const double* (*as_scales)(Residual* r, const double* v, double* buffer) noexcept nogil
    # With x the column plus some constant, the same one that `dot` adds when r.scalar is 0:
    # r -= step * scales * x, x @ (scales * x), and `cross` of such products
    void (*scaled_step)(Residual* r, int column, double step, const double* scales) noexcept nogil
    double (*scaled_square)(Residual* r, int column, const double* scales) noexcept nogil
    int (*scaled_cross)(Residual* r, const int* columns, Py_ssize_t k, Py_ssize_t m,
                        const double* scales, double** rows) except -1 nogil


cdef inline bint is_sparse(const Design* design) noexcept nogil:
    return design.by_rows != NULL and design.by_rows.is_sparse


cdef inline bint is_mostly_zeros(const Design* design) noexcept nogil:
    """Full sparse columns are read as dense ones, which is quicker than any sparse kernel."""
    return is_sparse(design) and (2.0 * design.sparse.entries * design.n_vectors
                                  < <double> design.sparse.n * design.p)


cdef inline bint has_sketch(const Design* design) noexcept nogil:
    return design.shadow.codes != NULL and design.n_vectors == 1


cdef Operations gram_operations, sketch_operations
cdef double LARGEST  # value that can be squared and summed

cdef int open_residual(Residual* r, const Design* design, const Operations* ops, Pool* pool,
                       Host* host) except -1 nogil
cdef Design* gram_design(const double* gram, Py_ssize_t p, Pool* pool) except NULL nogil
cdef void share_columns(Residual* r, const Residual* other) noexcept nogil
cdef void start_sketch(Residual* r, const int* columns, const double* correlation, Py_ssize_t m,
                       double norm) noexcept nogil
cdef void age(Residual* r) noexcept nogil
cdef void read_column(const Source* source, const Weighting* rows, int column,
                      double* out) noexcept nogil
cdef int multiply_in_blank(Residual* r, const int* columns, Py_ssize_t m, const double* v,
                           double* out) except -1 nogil
cdef int multiply(Residual* r, const int* columns, Py_ssize_t m, const double* v,
                  double* out) except -1 nogil
cdef bint has_panels(const Design* design) noexcept nogil
cdef bint has_raw_panels(const Residual* r, const int* columns, Py_ssize_t m) noexcept nogil
cdef int hold_panels(Residual* r, const int* columns, Py_ssize_t m) except -1 nogil
cdef void read_panel(const Residual* r, const int* columns, Py_ssize_t m, Py_ssize_t start,
                     Py_ssize_t length, bint is_raw, double* room, Py_ssize_t stride,
                     const double** out) noexcept nogil
cdef Py_ssize_t sparse_rows(const Design* X) noexcept nogil
cdef Py_ssize_t only_row(const Design* X, Py_ssize_t j) noexcept nogil
cdef bint is_widespread(const Design* design, int j, double rows) noexcept nogil
cdef bint is_rounding(double mean, double variance, double count) noexcept nogil
cdef int choose_rows(Weighting* rows, Pool* pool, const int* index, const double* weights,
                     Py_ssize_t count) except -1 nogil


# Sparse columns in single precision

cdef struct Singles:
    char* entries
    Span* spans  # by column; a count of 0 if it has not been copied
    Py_ssize_t n, used  # rows, with a spare one; and fours of entries
    bint is_narrow


cdef int copy_singles(Singles* copy, const Residual* r, const int* columns, Py_ssize_t m,
                      Span* spans) except -1 nogil
cdef double mean_of_singles(const Design* design, int j) noexcept nogil
cdef void rows_to_singles(const Design* design, const double* v, double scale, Py_ssize_t lanes,
                          float* out) noexcept nogil
cdef void rows_from_singles(const Design* design, const float* lane, Py_ssize_t lanes,
                            double scale, double shift, double* out) noexcept nogil


# Sparse X as a table. Its places are: one that stands for no column, the intercept, the dense
# columns, and the small factors' levels, which make q; then no level, and the largest factor's.

cdef enum:
    NOWHERE = 0
    INTERCEPT = 1
    FIRST_DENSE = 2


# Some small factors, crossed. A cell is one combination of their levels.
cdef struct Cells:
    uint16_t* codes  # each row's cell
    int* members  # for each factor, each cell's place
    Py_ssize_t count, n_factors, first  # `first` is a place
    Py_ssize_t offset  # of its sums, in the pass under way


# It holds scratch, so each solver has its own. Its rows are those that count.
cdef struct Tabular:
    Py_ssize_t n, q, size, n_dense, n_sets
    Py_ssize_t width  # the dense columns and the factors: what one row holds
    int* columns  # X's column at each place, or -1
    double* centres  # what the solver's columns have subtracted, and these have not
    const double** dense
    Cells* cells
    const int* levels  # of the largest factor, counted from place q
    Pool* pool
    Host* host
    const double** panel
    double* scaled
    double* tables
    int* places


cdef int find_tabular(const Design* design, Pool* pool, Host* host, Tabular** found) except -1 nogil
cdef int tabular_times(Tabular* T, const double* steps, double* out) except -1 nogil
cdef int tabular_dots(Tabular* T, const double* weights, const double* v,
                      double* out) except -1 nogil
cdef int tabular_gram(Tabular* T, const double* weights, const double* scales,
                      double* gram) except -1 nogil


# Moments

# The arrays of a `Moments`, which describes them.
cdef struct Covariance:
    double* origin
    double* offset
    double* xx
    double* yx
    double* yy


cdef int accumulate(const Source* X, const Source* Y, const Weighting* rows, Host* host,
                    const Covariance* out) except -1 nogil
cdef int sparse_gram(const Compressed* by_columns, const Compressed* by_rows, double* gram,
                     Pool* pool, Host* host) except -1 nogil
cdef void blend(double a_share, const double* a, double b_share, const double* b,
                const double* left, Py_ssize_t n_left, const double* right, Py_ssize_t n_right,
                double* out) noexcept nogil
cdef void mirror(double* matrix, Py_ssize_t p, bint from_upper) noexcept nogil
cdef int form_gram(Design* design, const Source* Y, Covariance* moments, Pool* pool,
                   Host* host) except -1 nogil
cdef void describe_target(Target* target, const Design* design, const Covariance* moments,
                          Py_ssize_t t, double* xy) noexcept nogil


# Preparing data

# X and its targets as the caller holds them, and what is derived from them once.
cdef struct Dataset:
    Design design  # `prepare` completes it
    const Design* solved  # that, or that ⊗ I
    Source Y  # its data are NULL where there are only moments
    Py_ssize_t y_width  # how many of its columns make one target
    Source offsets  # a column for each target and coefficient vector, or no data
    Py_ssize_t n_vectors
    const int* columns  # which `design.p` of X's to use, in any order; NULL: all
    const int* rows  # NULL: all
    const double* weights  # of those rows; NULL: equal
    Py_ssize_t n_rows
    Covariance moments  # its arrays are NULL unless the Gram form is used
    const double* excess  # of each target; NULL: zeros


cdef bint expands(double n, double p, double entries) noexcept nogil
cdef bint prefers_gram(double n, double p, double entries, double solves) noexcept nogil
cdef bint defers_gram(double n, double p, double solves) noexcept nogil
cdef int prepare(Dataset* dataset, double solves, bint may_shadow, Pool* pool,
                 Host* host) except -1 nogil
cdef Target* open_targets(const Dataset* dataset, Pool* pool) except NULL nogil
cdef void select_target(Target* targets, const Dataset* dataset, Py_ssize_t t) noexcept nogil
