"""The measured costs and sizes by which methods are chosen. No result's accuracy rests on them.

Work is in multiply-adds. Margins for rounding are in solver_src/rounding.pxi.
"""

# Threads
cdef double THREAD_WORK = 1e6  # that repays starting and joining one
cdef double THREADED_ENTRIES = 500_000  # a smaller X does not even ask how many there are
cdef double BLAS_WORK = 4e6  # smaller products use our kernels, so BLAS's threads need no limit
cdef enum:
    LEAST_PART_ROWS = 2048  # threads share a Gram product by parts of the rows
    MOST_PARTS = 16
    MOST_THREADS = 64  # in one loop

# One operation on a column
cdef double DENSE_OVERHEAD = 20
cdef double TILE_SPEEDUP = 4  # of cross-products by tiles over single products
cdef double OUTER_SPEEDUP = 5
cdef double SPARSE_ENTRY_COST = 4
cdef double SPARSE_OVERHEAD = 40
cdef double TABLE_PASSES = 3  # over the rows, to lay several sparse residuals side by side
cdef double RUN_SPEEDUP = 4  # of a column's products with all K residuals over single ones,
cdef double RUN_OVERHEAD = 2  # as if there were so many more
cdef double GRAM_OVERHEAD = 10
cdef double GRAM_LOOKUP_COST = 2
cdef double UNCACHED_SLOWDOWN = 8  # of a row-major column that the cache has no room for
cdef double TRANSPOSE_SLOWDOWN = 4  # of many such columns at once
cdef enum:
    FIRST_COPY_SLOWDOWN = 4  # of a gather into new pages of the cache
    CROSS_ROWS = 512  # seven such columns fit in the first-level cache
    SHADOW_VECTORS = 4  # with more residuals than these, exact products by tiles are as quick
    FEW_ENTRIES = 30  # rows per stored entry beyond which a maximum bounds better than a norm

# Packed genotypes
cdef enum:
    COPIED_GENOTYPE_BYTES = 1 << 20  # of float64 columns: more are slower to fetch than to decode
    REPACKED_GENOTYPE_BYTES = 256 << 20  # of the columns in use, packed with only a fold's rows
    FEW_NEW_GENOTYPES = 8  # columns, whose cross-products are taken one column at a time

# A small sparse X that is full enough is worked on as a dense one.
cdef double EXPANDED_VALUES = 4e6
cdef double EXPANDED_SHARE = 0.25  # of entries that are stored,
cdef double TINY_VALUES = 1e4  # or any share of this many

# The Gram form
cdef double GRAM_COLUMNS = 250  # that repay one alpha; more grow as alphas ** (2 / 3)
cdef double SPARSE_GRAM_ENTRIES = 4  # in a row, that each alpha repays
cdef double MOST_OTHER_COLUMNS = 0.35  # as a share, for those of two values to be taken as bits
cdef double SUPPORT_COST = 700  # of a column of the support at one alpha, in Gram entries
cdef double GROWING_SUPPORT = 40  # a support of 1 / this of the columns is taken to be growing,
cdef double ROOMY_MAX_FEATURES = 8  # unless max_features stops it before 1 / this
cdef double MANY_VIOLATORS = 0.6  # of the columns, at the null fit: a single alpha then repays it
cdef enum:
    MAX_GRAM = 8000  # columns: 512 MB
    TINY_GRAM = 48  # columns, whose Gram matrix pays even with fewer rows
    DEFERRED_GRAM = 900  # columns, from which it pays to see first whether the support stays small,
    LONE_DEFERRED_GRAM = 100  # and for a single alpha

# Many small problems
cdef double SLIDING_COLUMNS = 4  # for each row of a window: with more, its Gram matrix does not pay
cdef enum:
    SETTLED_COLUMNS = 512  # of a Gram matrix: no more are scanned whole at every step
    MOST_SETTLING_STEPS = 200
    LEAST_TABLEAU_ALPHAS = 8  # on a coarser grid, columns had better enter several at a time
    GUESSED_COLUMNS = 16  # at least, for steps in single precision to guess a new support,
    MANY_ENTERING = 3  # and columns that would enter it
    GUESSING_STEPS = 20
cdef double MOST_GUESSED_CURVATURE = 12  # of the correlations: beyond it, those steps are too short

# The working set
cdef double LEAP = 0.7  # alpha falling below this share of the last makes it a poor guess
cdef double ROUGH_GAP = 0.03  # while columns wait outside, its gap need only fall to this share
cdef double LONGEST_STEP = 0.85  # of the grid, for the strong rule: more would admit most columns
cdef double SEARCHED_SHARE = 0.125  # of the lookahead
cdef double LOOK_FURTHER = 1.5
cdef double LOOK_NEARER = 0.7
cdef double LEAST_LOOKAHEAD = 0.02
cdef double MOST_LOOKAHEAD = 8
cdef enum:
    SCREENED_COLUMNS = 48  # with no more than these, screening costs more than it saves
    LEAST_ADMITTED = 48
    ROUGH_SWEEPS = 2  # or it gets this many sweeps
    SMALL_WAVE = 200  # of violators: fewer than the support over this
    FULL_GROWTH = 3
    SPARE_COLUMNS = 32  # beyond twice the support, before the working set counts as idle

# Coordinate descent and conjugate gradients
cdef double FIRST_SWEEPS = 8  # expected for one alpha, before any has been solved
cdef double LEAST_SWEEPS = 4  # before the method is chosen again
cdef double CUT_SHORT_SWEEPS = 3  # needed for each one taken, where Newton steps took over
cdef double CRAWL = 0.4  # a sweep that gains more than this share of the last one's is crawling
cdef double CG_START_SWEEPS = 4  # what starting and ending conjugate gradients costs
cdef double SKETCHED_VALUES = 2e6  # in the support, from which sweeps outgrow the CPU's caches
cdef double SELDOM_SKETCH = 16  # times fewer, where no copy of the columns would be used again
cdef double SKETCH_SPEEDUP = 4
cdef double SKETCH_FORCING = 1e-4  # sweeps on the sketch stop at this share of the first one's gain
cdef double FADED = 0.02  # past a kink, they stop at this share of their best step's gain
cdef enum:
    MOST_SKETCH_FAILURES = 2
    MOST_SWEEPS = 32  # between two looks at the gap

# Shuffled sweeps with momentum
cdef double MOMENTUM_SPEEDUP = 2  # of such a sweep over a plain one
cdef double ROUGH_GAIN = 1e-2  # of the first sweep's, at which a rough round stops
cdef double COLD_GAIN = 1e-2  # the same, that a round of a cold fit must reach,
cdef double ROUGH_COLD_GAIN = 0.1  # even a rough one
cdef double IDLE_MARGIN = 0.05  # of its kink's width, by which a zero must fall short of entering
cdef double IDLE_REVIEW = 1e-2  # idle zeros are swept again when the gain has fallen to this share
cdef double LANE_COST = 2  # of a sweep for eight alphas, over that for one
cdef double LEAST_LANE_SWEEPS = 3  # for one alpha, from which eight share theirs
cdef double WIDEST_LANES = 0.3  # the least alpha of those eight, over the present one
cdef double LANE_LEVEL = 0.4  # of the least alpha: columns that score more join their working set
cdef double TRUSTED_LANES = 1e3  # times the threshold: a model whose first sweep gains less is kept
cdef enum:
    LEAST_SHUFFLED = 1000  # columns that a cold fit may admit at once
    CHECKED_SWEEPS = 10  # a longer round is followed by a look at the other columns
    MOST_MOMENTUM_FAILURES = 3
    MOST_LANE_SWEEPS = 1000

# Stages on the way to a far alpha
cdef double FIRST_STAGE = 0.3  # of alpha_max
cdef double STAGE = 0.72  # of the one before; just above LEAP
cdef double SPARSE_STAGE = 0.1
cdef double FACTORED_ROWS = 500  # up to which sparse X takes the stages of dense X
cdef double STAGE_GAP = 1e-2  # of the objective
cdef double LEAST_STAGED_RATIO = 0.01  # l1_ratio
cdef double STAGED_WIDTH = 1.25  # columns for each row

# Newton steps
cdef double NEWTON_PASSES = 4  # over the support, for one alpha
cdef double NEWTON_SOLVES = 4  # with the factor, for one alpha,
cdef double COLUMNS_PER_DROP = 50  # and one more for each so many columns
cdef double CHOLESKY_SPEED = 12  # a factor of side k costs k ** 3 / this
cdef double STALEST_L2 = 4  # how many times too large a kept factor's L2 term may be
cdef double DUAL_PASSES = 8
cdef double DUAL_CHOLESKY_SPEED = 8
cdef enum:
    EXACT_SUPPORT = 64  # up to here they cost so little that every fit is solved to rounding
    MAX_FACTOR = 6000  # columns: 144 MB, or twice that with an L2 term
    COLUMNS_PER_SOLVE = 8  # a new factor of side k costs k / this solves
    MOST_DUAL_FAILURES = 2

# Losses other than squared error
cdef double ROW_COST = 60  # of a loss, its gradient and its gap, for each row in one round
cdef double MODEL_SWEEPS = 3  # to weigh the columns, and to take a round's steps in the model
cdef double HESSIAN_LIFE = 6  # alphas for which a factor's Hessian usually serves
cdef double HESSIAN_PASSES = 8  # over the rows, for a column times a Hessian that is not diagonal
cdef double FIRST_ROUND_WASTE = 0.1  # of an alpha's first round, that a new Hessian would save
cdef double COLD_HESSIANS = 4  # that a fit from afar takes
cdef double EXTENDED_GAIN = 1e-4  # of the null loss: a step that gains more is tried longer,
cdef double LEAST_EXTENSION = 1.1  # by at least this factor,
cdef double LONGEST_EXTENSION = 8
cdef double TRUSTED_STEP = 300  # times the allowed gap: a model that gains less is solved in full
cdef double SLIGHT_CURVATURE = 1e-7  # of the mean: a row's change that amends no Hessian
cdef double LEAST_AMENDED = 12  # columns in a factor
cdef double FEW_ROWS = 4  # under 1 / this of the rows are gathered for their cross-products
cdef double MOST_FORCING = 1e-2  # sweeps on a model stop at this share of the first one's gain
cdef enum:
    TINY_MODEL = 10_000  # coefficients times values of η: further steps cost less than the call
    MOST_EXTENSIONS = 3
    MAJORISED_SWEEPS = 2  # on a diagonal bound, before conjugate gradients on the true Hessian
    PANEL_BYTES = 4 << 20  # for columns times the Hessian

# Fused passes over tall X
cdef double FUSED_STEP = 0.8  # the least alpha over the one before
cdef double LEAST_FUSED_TOL = 1e-10
cdef double CACHED_X = 4e5  # entries, under which a pass is too cheap to share among alphas,
cdef double LARGE_X = 2e6  # and from which it pays to share it among many
cdef double EASY_GAP = 0.3  # of the allowed one: a pass that leaves less is followed by a wider,
cdef double MOST_FAILED = 0.6  # and one in which a larger share fails by a narrower
cdef double ASTRAY = 100  # allowed gaps: a prediction so much worse than none is dropped
cdef double SURROGATE_GAP = 1e-3  # of the allowed gap, for the model in Gram form
cdef double PASS_COST = 3  # in evaluations, beyond those that it makes,
cdef double HESSIAN_COST = 0.06  # and for each column of a full Hessian
cdef double STALE_RATIO = 6  # of a row's old curvature to its new
cdef double SLOW_STEPS = 0.25  # a step that keeps more of the last one's square needs a Hessian
cdef double LEAST_LEVERAGE = 0.1  # of the mean: lighter rows are left out of the Hessian
cdef double MEMBER_LEVEL = 0.55  # of the L1 level: columns that score more are in the Hessian,
cdef double MOST_MEMBERS = 0.8  # and all are, rather than a larger share
cdef enum:
    LEAST_MEMBERS = 24
    LEAST_FUSED_ALPHAS = 8
    LEAST_FUSED_ROWS = 1000
    FUSED_ROWS_EACH = 20  # at least, for a column
    FUSED_COLUMNS_EACH = 7  # at most, for one in the support,
    FREE_COLUMNS = 5  # of which a round's work on the rows is worth so many;
    CACHED_ROWS = 65_536  # with more rows than these, a round costs more,
    UNCACHED_ROUNDS = 3  # by this factor
    MOST_FUSED_COLUMNS = 1000
    POINTS_STEP = 4  # the kernels take them in fours
    MOST_POINTS = 12  # in one pass
    FUSED_PANEL_VALUES = 36_000  # which stay in the second-level cache
    PANEL_STEP = 96  # rows, which fill whole tiles at every level
    MOST_PANEL_ROWS = 480
    SLOT_ROWS = 16  # for each column, that repay a thread's own sums
    LONGEST_RUN = 2_000_000  # entries of X on one thread, between two looks at Ctrl-C
    MOST_SINGLE_FAILURES = 2

# Factors. With q columns beside the largest factor's, and for each of X's entries:
cdef double TABULAR_VALUES = 4  # the most values in the Hessian's p by q part
cdef double TABULAR_WORK = 1000  # the most p·q², which is the cost of its Schur complement
cdef double SCHUR_RENEWAL = 0.5  # a step that leaves this share of the allowed gap renews it
cdef double SCHUR_SLOPE = 0.1  # a search ends at this share of its first slope
cdef enum:
    MOST_CELLS = 2048  # combinations of levels that share one code,
    CELL_ROWS = 8  # with at least so many rows for each

# Groups
cdef double IDLE_SCORE = 0.98  # of the L1 level, under which a group at zero is not swept
cdef double BLOCK_COST = 400  # of a group's exact update, for each of its coefficients
cdef double MOST_EIGEN_WORK = 1.5e9  # in one call of LAPACK, which Ctrl-C cannot stop
cdef double EIGEN_COST = 4  # times the side cubed,
cdef double EIGEN_OVERHEAD = 10_000  # and for each row
cdef double WORTHY_POWER = 4  # times the power method's cost, that eigenvectors must have to try it
cdef double MOST_INFLATION = 2  # of a group's diagonal, to stand in for them,
cdef double INFLATED_SWEEPS = 300  # and the further sweeps that each unit of it takes
cdef double LEAST_COPY_VALUES = 16e6  # of room for single-precision groups: 64 MB,
cdef double COPY_SHARE = 0.2  # or this share of X's entries
cdef double COPY_PASSES = 8  # over the rows, to copy a column
cdef double LEAST_SUMMED_WIDTH = 1.8  # of the groups, on average, for their norms to be swept alone
cdef double MOST_BLOCK_SWEEPS = 200  # in one round
cdef double BLOCK_MOMENTUM_SPEEDUP = 5  # of such a sweep over a plain one
cdef double BLOCK_AIM = 0.5  # the share of the allowed gap that they aim at
cdef double MOST_CORRECTION = 100  # of their threshold, by one round's gap
cdef double INVERSE_OVERHEAD = 100  # for each entry
cdef double GROUP_FORCING = 1e-4  # conjugate gradients stop at this share of their best step's gain
cdef double FIRST_GROUP_STEPS = 16  # of preconditioned conjugate gradients, expected for one alpha
cdef double NEWTON_STEP_OVERHEAD = 2  # in such steps
cdef double GROUP_FACTOR_SPEED = 4  # a preconditioner of side k costs k ** 3 / this
cdef double GARROTE_PASSES = 2  # sweeps' worth of reading the support, to solve for the norms
cdef double LAGGING_GAP = 30  # times the last sweep's gain: further sweeps close a smaller gap
cdef double GARROTE_GAP = 0.05  # the share of the gap that the norms may leave
cdef double LOOSER_SWEEPS = 2  # in their threshold, after they alone have met the gap
cdef double FIRST_GARROTE_ROUNDS = 1.5  # expected for one alpha
cdef double CONTRACTION_COST = 6  # of an entry of the columns' Gram matrix, to sum it by groups
cdef double MOST_IMAGE_VALUES = 4e6  # in the groups' summed columns: 32 MB, or twice under a model
cdef enum:
    MOST_COPIED_WIDTH = 64  # of X's columns in a group that always gets its eigenvectors
    DIRECTION_SWEEPS = 3  # over whole groups, before a turn at their norms
    FEW_TERMS = 200  # of tasks, whose norms' Gram matrix costs little
    MAX_GROUP_FACTOR = 3000  # columns: 216 MB

# Sparse groups, MCP and SCAD
cdef double CONCAVE_STEP = 0.9  # the longest step in alpha by which one local optimum is followed,
cdef double FOLLOWED_DEPTH = 1e-12  # down to this share of alpha_max
cdef double FACTOR_TERM_STEPS = 8  # of conjugate gradients in a round with a factor,
cdef double PLAIN_TERM_STEPS = 30  # and without one
cdef double TERM_FORCING = 1e-24  # of their first energy, at which they stop where no norm curves
cdef double SPECK = 0.01  # of a group's next step: a shorter group starts again from zero
cdef enum:
    CLIPPED_TRIALS = 3  # of steps that pass several kinks, before one stops at the first
