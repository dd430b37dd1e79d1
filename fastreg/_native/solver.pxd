# The interface of `solver`: paths, gaps and held-out errors for one target at a time.
from libc.stdint cimport int64_t

from .columns cimport Design, Host, Pool, Target, Targets
from .losses cimport Loss


cdef struct Solver  # private to the solver


# Which columns make a default grid longer, if the penalty holds them back at its end.
cdef enum Reach:
    FIXED, SMALL_SCALES, ALL_SCALES


cdef enum PenaltyKind:
    LASSO, SPARSE_GROUP, MCP, SCAD


# The arrays have an entry for each column of the design, or are NULL.
cdef struct PathOptions:
    const Loss* loss
    double loss_parameter
    PenaltyKind penalty
    double penalty_parameter
    bint needs_optimum  # the path ends where a concave penalty lets coefficients run off
    double l1_ratio, tol, relax
    double eps  # 0: by the shape of the problem
    Py_ssize_t n_alphas, max_iter, max_features
    Reach reach
    bint standardize
    const double* factors
    const double* lower
    const double* upper
    const int* groups  # the terms of the penalty, rising from 0; NULL: each column is its own


cdef struct Grid:
    const double* alphas  # NULL: log-spaced
    Py_ssize_t length
    double top, log_step


cdef struct Solution:  # the non-zeros, in rising order of column
    const int* columns
    const double* values
    Py_ssize_t count
    const double* intercepts  # one for each coefficient vector; NULL: unknown


cdef packed struct Point:
    double alpha, intercept, gap, r2
    int64_t n_iter, n_nonzero
    char converged, separated


# Consecutive solutions, with their non-zeros one after another.
cdef struct Output:
    Pool pool
    Point* points
    double* intercepts  # for each point, one for each coefficient vector
    int* columns
    double* values
    Py_ssize_t n_points, n_values


# ½ dᵀ·gram·d - correlation·d, for a step d from w.
cdef struct Quadratic:
    Py_ssize_t size
    const double* gram
    const double* correlation
    double square  # twice the most that it can fall, or about that
    double* w
    double sweeps  # that one like it has needed, or 0; a solve updates this and w


ctypedef int (*QuadraticSolver)(Quadratic* quadratic, const PathOptions* options, double alpha,
                                double allowed, Host* caller) except -1 nogil

cdef int solve_quadratic(Quadratic* quadratic, const PathOptions* options, double alpha,
                         double allowed, Host* caller) except -1 nogil

cdef Solver* open_solver(const Design* design, const PathOptions* options, Pool* pool,
                         Host* host) except NULL nogil
cdef double fit_null(Solver* s, Target* target) except -1 nogil
cdef double gap_of(Solver* s, Target* target, const Solution* coef, double alpha) except -1 nogil

# A whole path, or one point at a time.
cdef Py_ssize_t solve_path(Solver* s, Target* target, const double* alphas, Py_ssize_t n_alphas,
                           const Solution* start, bint counts_points, Output* out) except -1 nogil
cdef int begin_path(Solver* s, Target* target, const double* alphas, Py_ssize_t n_alphas,
                    const Solution* start) except -1 nogil
cdef int describe_path(Solver* s, double* alphas, double* null) except -1 nogil
cdef int advance_path(Solver* s, Output* out) except -1 nogil
cdef bint has_run_off(const Solver* s) noexcept nogil
cdef double release_alpha(Solver* s, double alpha, bint any_scale) except -1 nogil
cdef int relax_point(Solver* s, Output* path, double share, Output* out) except -1 nogil

# What a solver may keep from its last solve: nothing; or its working set, on the same columns or
# on ones whose Gram matrix has changed.
cdef enum Kept:
    NOTHING, SAME_COLUMNS, NEW_COLUMNS


# One alpha for one y after another, or for many at once.
cdef int resume(Solver* s, Target* target, const Solution* start, double alpha, Kept kept,
                Output* out) except -1 nogil
cdef int solve_side_by_side(Solver* s, const Targets* targets,
                            Py_ssize_t row_stride) except -1 nogil

# On held-out rows, after `start_target`.
cdef int start_target(Solver* s, Target* target) except -1 nogil
cdef int link(Solver* s, const Solution* solution, double* out) except -1 nogil
cdef double deviance_at(Solver* s, const double* eta) except? -1 nogil
cdef double mean_squared_error(Solver* s, const Solution* solution) except -1 nogil

# Rules that a solver over chunks of rows follows too.
cdef double ALPHA_MAX_ROUNDING, LONGEST_MOVE, RESTLESS_MOVE, SEPARATED_GAIN
cdef double LEAST_DEVIANCE, MOST_DECADES, SMALL_SCALE
cdef Grid log_grid(const PathOptions* options, double l1_top, bint is_tall) noexcept nogil

# The exact path. `_paths/homotopy.py` describes these two.
cdef struct HomotopyOptions:
    double least_alpha, rounding, gram_rounding
    Py_ssize_t max_steps
    bint is_lasso, positive, keeps_path


cdef struct Knots:
    Py_ssize_t count, steps, n_used, n_active
    double* alphas
    int* used
    int* active
    double* values  # for each knot, those of the columns used so far
    Py_ssize_t* ends  # where each knot's values end


cdef int follow_homotopy(const Design* design, Target* target, const HomotopyOptions* options,
                         Pool* pool, Host* host, Knots* out) except -1 nogil
