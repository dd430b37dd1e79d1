"""What all layers share, and the seams by which a layer reaches code above it."""


# A column of the working set. Its penalty is l1_level·l1·|w| + l2_level·l2·w²/2. Standardising
# is only a change of l1 and l2, so w is always on the caller's scale.
cdef struct Coordinate:
    double w, l1, l2, lower, upper, norm
    double square  # its curvature in coordinate descent,
    int epoch  # and of which Hessian that is
    double earlier_w, earlier_correlation  # at the alpha before
    unsigned char factored  # the flags of the Systems that hold it
    unsigned char enters_upwards
    unsigned char is_idle  # its group is at zero, and not expected to leave it in this round
    unsigned char is_grouped  # its l1 is then its scale within a group's norm


# Columns with a number for each, such as a step or a correlation.
cdef struct Entries:
    int* columns
    double* values
    Py_ssize_t count


# The Cholesky factor of X[:, columns].T @ X[:, columns] + diag(shifts).
cdef struct Factor:
    Py_ssize_t size, capacity
    int* columns
    double* shifts
    double* triangle
    bint keeps_gram  # so that the shifts can change without reading X again
    double* gram
    double** rows
    double* work


# The linear system of a Newton step.
cdef struct System:
    Factor factor
    unsigned char flag
    double l2_level  # the highest that went into the factor's shifts
    Py_ssize_t extra_solves  # spent since on making up for that
    Py_ssize_t quiet_steps  # alphas since a factor's columns last changed
    double regret  # work that having this factor would have saved


# What `measure` found.
cdef struct Certificate:
    double gap, objective, loss
    double rounding_scale  # ‖y‖ + Σ|w|‖x‖, the scale of rounding errors
    double noise  # a correlation under noise * norm is rounding
    double rounding  # the part of the gap that no iteration can remove
    double violation  # the squared norm of the steepest descent
    double closable  # the part of the gap that more work on the present quadratic would remove
    bint is_dual  # whether the gap is more than the objective's distance from 0
    Py_ssize_t support, entering
    Py_ssize_t terms  # of the penalty, in the support or entering it


# The fit of the intercepts and the unpenalised columns alone.
cdef struct NullFit:
    double loss  # with only the intercepts
    double objective  # negative until it is known
    double excess  # the share of that loss that summary statistics needed and y does not have
    double far_share  # of that loss, which outliers add to every fit
    double y_norm
    bint is_separated
    double resolution  # an objective under this is rounding
    double first_scale, least_scale  # of the first column to enter, and of all penalised ones


# Of the quadratic that the methods minimise.
cdef struct Hessian:
    bint is_constant  # the quadratic is the loss itself
    int epoch  # how many have been taken
    bint is_stale  # the next step takes another
    bint has_pieces  # the loss is linear in places, so that Hessians differ by leaps
    double scale
    double usual_scale  # of the loss's curvature, which a stand-in need not show
    Py_ssize_t copies  # it is A ⊗ I, with I of this side
    const double* diagonal  # by row, of it or of its bound; NULL for squared error
    Residual* majoriser  # what sweeps work on, if not the quadratic itself,
    bint is_loose  # and whether that only bounds it
    double column_cost  # of a column times it, beyond reading the column
    double upkeep  # the cost of what would be lost with it


# How the present alpha is being solved.
cdef struct Effort:
    bint is_cold  # alpha has leapt from the last solution
    bint is_rough  # columns that violate optimality are known to wait outside
    bint is_lone  # the path has no other alpha
    bint is_stage  # on the way to another, so that a round for each check is enough
    bint wants_check  # the last round cost more than a look at the other columns
    bint newton_took_over  # in the last round
    Py_ssize_t step_limit
    double slack  # in the gap, for a solve that is only a step towards another
    double threshold  # the decrease per iteration at which the gap is expected to be met
    double growth  # of the support at the last alpha


# For the columns outside the working set. The arrays have an entry for every column.
cdef struct Screen:
    bint is_on  # otherwise every column that can move is in the working set
    bint has_scales  # some l1 is not 1
    double* unit  # of a score: l1, or 1 where the score is its group's
    double* bound  # at least |correlation| at the residual's anchor; -inf or NaN: never look
    double* scores
    double lookahead  # how far below the L1 level columns are kept at hand, in steps of the grid
    int* repeats  # columns that others make needless
    Py_ssize_t n_repeats


# Correlations that a Newton step gave without reading X.
cdef struct Inferred:
    double error  # what their rounding may add to the gap; -1 if there are none
    bint is_all  # of the working set, not only the factor's


# Where the path is heading, for each column of the working set.
cdef struct Guess:
    double* w
    double* correlation


# The working set as the certificate sees it: one coordinate for each term of the penalty.
cdef struct Summary:
    Coordinate* coordinates
    double* correlation
    Py_ssize_t size
    double misalignment  # what else the gap has, at t = 1
    Py_ssize_t hidden_support  # non-zeros beyond one for each term
    double height  # of a concave penalty's tangent, at w = 0


# One term of the working set, in u = s.l1 * w. It is kink·‖u‖₁ + q(‖u‖₂), and the L2 term.
cdef struct Term:
    Py_ssize_t start, size
    int column
    bint is_lone
    double norm, sum  # ‖u‖₂ and ‖u‖₁
    double kink, slope, bend  # the last two are q′ and -q″


# The mathematics of a penalty, which is a sum of terms. Each entry is a whole loop.
cdef struct Penalty:
    bint is_separable  # each coefficient is a term
    double (*value)(const Solver* s) noexcept nogil
    Summary (*summarise)(Solver* s) noexcept nogil
    # Give each listed column the dual norm of the scores of its term.
    void (*pool_scores)(const Solver* s, const int* columns, double* scores,
                        Py_ssize_t count) noexcept nogil
    # Grow the screen's bounds, and list the columns of the terms whose dual norm may pass a level.
    Py_ssize_t (*grow_bounds)(Solver* s, double kept, double distance, double level,
                              int* crossed) noexcept nogil
    # Note those columns' new bounds. Keep listed, with their scores, the ones that still may.
    Py_ssize_t (*renew_bounds)(Solver* s, Entries listed, double level) noexcept nogil
    # NULL where the penalty has methods of its own. Give a term its kink, slope and bend; and,
    # unless q is linear, return q(norm + growth) - q(norm).
    void (*describe)(const Solver* s, Term* term) noexcept nogil
    double (*rise)(const Solver* s, const Term* term, double norm, double growth) noexcept nogil


# The loss as the solver meets it: squared error as it is, or any other through a quadratic model.
cdef struct Datafit:
    # Begin at w = 0; and catch up with these moves, which led to this solution.
    int (*start)(Solver* s) except -1 nogil
    int (*follow)(Solver* s, Entries moves, const Solution* solution) except -1 nogil
    # Note the solution at the last alpha, from which the next is extrapolated by `trend`.
    void (*extrapolate)(Solver* s, double trend) noexcept nogil
    # Move to the quadratic's minimum, or as far towards it as lowers the objective.
    int (*finish_step)(Solver* s) except -1 nogil

    # For the certificate: the size of the terms that cancel in the residual; the loss's part of
    # the gap at t times the dual point; and a gap that needs no dual point.
    double (*residual_size)(const Solver* s, double loss) noexcept nogil
    double (*gap)(Solver* s, double t) noexcept nogil
    double (*bare_gap)(const Solver* s) noexcept nogil
    # The largest t <= 1 that the loss allows.
    double (*largest_scale)(const Solver* s) noexcept nogil

    # For the methods: the residual to sweep on until `end_sweeps`; each coordinate's `square`, well
    # enough to precondition; the gain under which the quadratic is no longer worth minimising,
    # after one of `decrease`; and a vector u such that uᵀv is the Hessian's product of two images.
    Residual* (*begin_sweeps)(Solver* s) except NULL nogil
    int (*end_sweeps)(Solver* s) except -1 nogil
    void (*estimate_curvatures)(Solver* s) noexcept nogil
    double (*forcing)(const Solver* s, double decrease) noexcept nogil
    double* (*weigh_image)(Solver* s, double* image, double* room) noexcept nogil
    # A diagonal Hessian by row, or NULL for ones. And for a change in η, which this replaces, the
    # change in the residual and the curvatures there; the next call must be `follow`.
    const double* (*curvatures)(const Solver* s) noexcept nogil
    int (*linearise)(Solver* s, double* change, double* curvatures) except -1 nogil

    # For the end of a point: whether to go on whatever the gap; whether there is no optimum; and
    # the gain, given squared error's, under which a round has stalled.
    bint (*is_restless)(const Solver* s) noexcept nogil
    bint (*is_running_off)(const Solver* s) noexcept nogil
    double (*least_gain)(const Solver* s, double drift) noexcept nogil
    Py_ssize_t least_null_steps

    # For the output: the intercepts of the centred columns; and the non-zeros with X's intercepts.
    void (*intercepts)(const Solver* s, double* out) noexcept nogil
    Py_ssize_t (*list_solution)(Solver* s, int* columns, double* values,
                                double* intercepts) noexcept nogil
    # The weighted sum of the residual's squares; and by row, the residual and perhaps its variance.
    double (*residual_square)(const Solver* s) noexcept nogil
    int (*read_rows)(Solver* s, Residual* scratch, double* residual,
                     double* variance) except -1 nogil


# What a method is asked for.
cdef struct Round:
    double target_gap
    Py_ssize_t stalls  # rounds without progress before this one
    double budget  # in sweeps, after which the method is chosen again
    const Guess* guess  # NULL if there is none to move to


# A way to minimise over the working set. Its round ends with a certificate.
cdef struct Method:
    bint (*applies)(const Solver* s) noexcept nogil
    int (*take_round)(Solver* s, const Round* round) except -1 nogil
    bint is_newton
    # The rest may be NULL. For one alpha, in sweeps; infinite where it is no use.
    double (*cost)(const Solver* s, bint with_factoring) noexcept nogil
    # Forget the last target; and after an alpha, learn from it, and say if sweeps were cut short.
    void (*start)(Solver* s) noexcept nogil
    bint (*learn)(Solver* s) noexcept nogil


cdef struct Solver:
    const Design* design
    const PathOptions* options
    Pool* pool
    Host* host
    Target* target  # one for each coefficient vector
    const Datafit* datafit
    const Penalty* penalty
    const double* offset  # by row; NULL if there is none, or y is less it
    bint has_intercept, has_bounds
    double* l1  # by column; infinite for one that is left out
    double alpha, l1_level, l2_level

    Residual by_rows, by_gram
    Residual* residual  # the one that the methods minimise
    Residual* screening  # the dual point, against which the screen checks other columns
    Residual* products  # the one that gives cross-products soonest

    # The working set, in rising order of column.
    Py_ssize_t size, n_unpenalised
    Py_ssize_t n_flat  # those of the unpenalised that have outgrown a concave penalty
    int* columns
    int* position  # by column: its place here, or -1
    Coordinate* coordinates
    double* correlation  # X[:, columns].T @ r
    System support, unpenalised

    Py_ssize_t n_iter
    bint is_separated  # so that no optimum exists
    int (*catch_up)(Solver* s) except -1 nogil  # unless NULL, the residual lags w until this runs
    Certificate certificate
    NullFit null
    Hessian hessian
    Effort effort
    Screen screen
    Inferred inferred
    Entries room  # behind `no_entries`
    double* recentred  # scratch for `recentre`
    int* feasible_columns  # and for `take_over`

    # Each of these is defined by its owner, and only the owner looks inside.
    Groups* groups  # NULL without them
    Terms* terms  # NULL unless the penalty describes them
    Model* model  # NULL under squared error
    Schur* schur  # NULL unless the model is that of a table of factors
    Sketch* sketch
    Face* face
    Momentum* momentum
    Lanes* lanes
    Blocks* blocks
    ActiveSet* active_set
    Dual* dual
    GroupMomentum* group_momentum
    GroupNewton* group_newton
    Garrote* garrote
    TermNewton* term_newton
    Support* support_guess  # NULL until it is needed
    Settler* settler  # so too
    Choice* choice
    Guess* guess
    Relaxation* relaxation
    Walk* walk
    Fused* fused  # NULL until it is needed
    Tableau* tableau  # so too
    Solver* prober  # of alpha_max among tied rows; NULL until it is needed
    QuadraticSolver solve_quadratic  # a whole solver, as a tool for the methods
