"""The state of a solver."""


# A column of the working set. Its penalty is l1_level·l1·|w| + l2_level·l2·w²/2. Standardising
# is only a change of l1 and l2, so w is always on the caller's scale.
cdef struct Coordinate:
    double w, l1, l2, lower, upper, norm
    double square  # its curvature in coordinate descent,
    int epoch  # and under a model, of which Hessian that is
    double earlier_w, earlier_correlation  # at the alpha before
    unsigned char factored  # the flags of the Systems that hold it
    unsigned char enters_upwards
    unsigned char is_idle  # its group is at zero, and not expected to leave it in this round
    unsigned char is_grouped  # its l1 is then its scale within a group's norm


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


# What `measure` found.
cdef struct Certificate:
    double gap, objective, loss
    double rounding_scale  # ‖y‖ + Σ|w|‖x‖, the scale of rounding errors
    double noise  # a correlation under noise * norm is rounding
    double rounding  # the part of the gap that no iteration can remove
    double violation  # the squared norm of the steepest descent
    double model_gap  # the part of the gap that more work on a loss's model would remove
    bint is_dual  # whether the gap is more than the objective's distance from 0
    Py_ssize_t support, entering
    Py_ssize_t terms  # of the penalty, in the support or entering it


# What the solver has learnt along the path.
cdef struct CostHistory:
    double sweeps  # that coordinate descent needs for one alpha
    double sweeps_now  # that it has had at this one
    double regret  # sweeps that Newton steps would have saved
    double threshold  # the decrease per sweep at which the gap is expected to be met
    double last_decrease  # of the last iteration of a round
    bint newton_took_over  # in the last round
    double projection_regret  # work that a factor of the unpenalised columns would have saved
    double lookahead  # how far below the L1 level columns are kept at hand, in steps of the grid
    double growth  # of the support at the last alpha
    Py_ssize_t straight_steps  # alphas since the factor's columns last changed
    Py_ssize_t admissions  # how many columns a Newton step may bring in
    Py_ssize_t sketch_failures  # rounds on the sketch that did little for the gap
    Py_ssize_t dual_failures  # rounds of dual steps that gained nothing


# The working set as the certificate sees it: one coordinate for each term of the penalty.
cdef struct Summary:
    Coordinate* coordinates
    double* correlation
    Py_ssize_t size
    double misalignment  # what else the gap has, at t = 1
    Py_ssize_t hidden_support  # non-zeros beyond one for each term


# What differs between penalties. Each entry is a whole loop over the working set.
cdef struct Penalty:
    double (*value)(const Solver* s) noexcept nogil
    Summary (*summarise)(Solver* s) noexcept nogil
    # Minimise over each term in turn. Return a lower bound on what the objective fell by.
    double (*sweep)(Solver* s, Residual* r) except -1 nogil
    # Speed up crawling sweeps. Return what the last step gained, or `decrease` if none is taken.
    double (*conjugate_gradients)(Solver* s, double threshold, Py_ssize_t most_steps,
                                  double decrease) except -1 nogil
    int (*newton_round)(Solver* s, const double* expected_correlation,
                        double target_gap) except -1 nogil
    # Of such rounds for one alpha, in multiply-adds.
    double (*newton_cost)(const Solver* s, double support, bint with_factoring) noexcept nogil


# The eigenvalues, then the eigenvectors, of a group's Gram matrix, for each coefficient vector.
cdef struct Basis:
    double* values
    Py_ssize_t stride, rank  # the eigenvectors kept; the rest have the eigenvalue 0
    double inflation  # if there are none: this times the diagonal bounds the matrix
    int epoch


# The cross-products of some columns, under the Hessian of some epoch.
cdef struct Products:
    Py_ssize_t size
    int* columns
    int* places  # by column of X, or -1
    double* gram  # packed
    double** rows
    int epoch


# The inverse of the Hessian on the active groups, as of some earlier step.
cdef struct Inverse:
    Products products
    Py_ssize_t n_groups
    int* owners  # each column's group
    double* matrix
    double** rows
    double* radial  # and scratch
    double* schur
    bint is_usable
    double wasted  # on steps that a new one would have saved


cdef struct Groups:
    const int* labels  # by column, rising from 0
    double* inverse_l1  # 0 for a column that is unpenalised or cannot move
    Basis* bases
    Coordinate* summary
    double* summary_correlation
    void* blocks  # of the present face,
    Py_ssize_t n_blocks
    double* radial  # and its radial terms
    Inverse inverse
    bint uses_inverse
    double steps, steps_now  # of conjugate gradients, that Newton rounds take for one alpha
    Products garrote_products
    double garrote_threshold  # the decrease at which sweeps give way to it
    double garrote_rounds, garrote_rounds_now  # that it takes for one alpha,
    double garrote_sweeps, garrote_sweeps_now  # and the sweeps before them
    double inner_sweeps  # of its own solver
    # Scratch.
    double* garrote_gram
    double* images
    double* by_vector
    # For the largest group.
    Py_ssize_t largest
    double* buffer
    double** rows
    int* columns
    double* lapack_work


# A loss other than squared error: where it stands, and its quadratic model there.
cdef struct Model:
    const Loss* loss
    Response response
    double* targets
    Py_ssize_t N  # values in a vector
    bint has_intercept, is_degenerate
    double* intercepts  # of the centred columns
    double* earlier_intercepts
    double* eta
    double* earlier_eta  # at the alpha before
    double amplification  # of rounding in η, by extrapolating it
    double* residual
    double value, residual_norm
    double gap, gap_t  # the loss's part of the gap, and at which t; -1 if it is out of date

    Residual* rows
    Residual quadratic
    double* diagonal
    double* totals  # its weighted sum for each coefficient vector
    Factor intercept_factor

    Residual majoriser, plain
    bint is_spread
    double* spread  # the diagonal as a residual of the rows,
    const double** scales  # and as the storage's scales
    double* means  # of the columns, weighted by it

    # The step being taken, or the last one.
    bint is_open, is_fresh
    double* ends  # the working set's w before it, then after it
    double start_penalty, start_along, move, gain
    Py_ssize_t start_iter

    bint is_stale
    double wasted, weighing_cost  # since the Hessian was taken

    # Scratch.
    double* trial
    double* u
    double* v
    double* shifts
    double* panel
    int* plain_columns


cdef struct Grid:
    const double* alphas  # NULL: log-spaced
    Py_ssize_t length
    double top, log_step


# How far along its grid a solver is.
cdef struct Walk:
    Grid grid
    const Solution* start
    Py_ssize_t next, solved
    double l1_top  # alpha_max * l1_ratio
    double step  # the last fall in alpha


cdef struct Solver:
    const Design* design
    const PathOptions* options
    Pool* pool
    Host* host
    Target* target  # one for each coefficient vector
    Model* model  # NULL under squared error
    Groups* groups  # NULL without them
    const Penalty* penalty  # at this alpha
    Solver* relaxer
    bint has_relaxed  # a point of this target
    double* refit  # of a relaxer: the last unpenalised fit, by column, and then its intercepts,
    bint has_converged, is_blended  # and whether w has since moved back towards the penalised one
    Walk walk
    Residual by_rows, by_gram, sketch
    double* sketched_from  # the working set's w before a round on the sketch
    Residual* residual  # the one that the methods minimise
    Residual* screening  # the dual point, against which the screen checks other columns
    Residual* products  # the one that gives cross-products soonest

    # The working set, in rising order of column.
    Py_ssize_t size, n_unpenalised
    int* columns
    Coordinate* coordinates
    double* correlation  # X[:, columns].T @ r
    double* guess  # for a new alpha, w where w is free to move and otherwise the correlation

    # For every column of X.
    int* position  # in the working set, or -1
    double* l1  # infinite for a column that is left out
    bint has_scales  # some l1 is not 1
    double* unit  # of its score: l1, or 1 where the score is its group's
    double* bound  # at least |correlation| at the residual's anchor; -inf or NaN: never look
    bint is_cold  # alpha has leapt from the last solution
    bint is_rough  # columns that violate optimality are known to wait outside
    bint screened  # whether columns outside the working set are candidates

    double alpha, l1_level, l2_level
    double y_norm
    double first_scale, least_scale  # of the first column to enter, and of all penalised ones
    double null_loss, null_objective  # with the intercept alone, and with the unpenalised columns
    double curvature  # the scale of the Hessian,
    int epoch  # and how many have been taken
    double inferred_error  # of correlations that a Newton step gave; -1 if there are none
    bint inferred_all  # of the working set, not only the factor's
    bint is_separated  # so that no optimum exists
    double slack  # in the gap, for a solve that is only a step towards another
    double resolution  # an objective under this is rounding
    Py_ssize_t n_iter, step_limit
    Certificate certificate
    CostHistory history
    System support, unpenalised, dual
    double proximal_l2  # of an unpenalised column in `dual`, over its squared norm

    # Scratch, which no function expects to survive a call to another that has a Solver.
    int* indices
    double* numbers
    double* more_numbers
    void* workspace
    double* by_row  # for `recentre`
