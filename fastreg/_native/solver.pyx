"""Certified regularisation paths, on any storage. The interface is solver.pxd."""

from libc.float cimport DBL_EPSILON, DBL_MAX, DBL_MIN
from libc.math cimport INFINITY, ceil, copysign, exp, fabs, log, log10, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memmove, memset
from scipy.linalg.cython_lapack cimport dgesdd, dpotrf, dpotri, dpstrf, dsyevd

from .columns cimport *
from .losses cimport ABSENT_INTERCEPT, DualPoint, Loss, Response, Step

# Each file calls only those above it, which tests/test_layers.py holds.
include "costs.pxi"
include "solver_src/state/types.pxi"
include "solver_src/state/vectors.pxi"
include "solver_src/state/lapack.pxi"
include "solver_src/state/rounding.pxi"
include "solver_src/state/working_set.pxi"
include "solver_src/state/factor.pxi"

include "solver_src/penalties/elastic_net.pxi"
include "solver_src/penalties/group.pxi"
include "solver_src/penalties/terms.pxi"
include "solver_src/penalties/concave.pxi"
include "solver_src/penalties/sparse_group.pxi"

include "solver_src/checks/certificate.pxi"
include "solver_src/checks/screen.pxi"
include "solver_src/checks/repeats.pxi"
include "solver_src/checks/held_back.pxi"
include "solver_src/checks/watch.pxi"

include "solver_src/glm/least_squares.pxi"
include "solver_src/glm/model.pxi"
include "solver_src/glm/ties.pxi"
include "solver_src/glm/majoriser.pxi"
include "solver_src/glm/line_search.pxi"
include "solver_src/glm/pieces.pxi"
include "solver_src/glm/amend.pxi"
include "solver_src/glm/proximal.pxi"
include "solver_src/glm/panels.pxi"
include "solver_src/glm/schur.pxi"

include "solver_src/methods/sketch.pxi"
include "solver_src/methods/cg.pxi"
include "solver_src/methods/newton_steps.pxi"
include "solver_src/methods/projection.pxi"
include "solver_src/methods/rounds.pxi"
include "../_cd.pyx"
include "solver_src/methods/momentum.pxi"
include "solver_src/methods/lanes.pxi"
include "solver_src/methods/active_set.pxi"
include "solver_src/methods/support.pxi"
include "solver_src/methods/dual.pxi"
include "solver_src/methods/group_blocks.pxi"
include "solver_src/methods/group_copies.pxi"
include "solver_src/methods/group_momentum.pxi"
include "solver_src/methods/group_products.pxi"
include "solver_src/methods/group_newton.pxi"
include "solver_src/methods/garrote.pxi"
include "solver_src/methods/term_hessian.pxi"
include "solver_src/methods/term_newton.pxi"

include "solver_src/path/choice.pxi"
include "solver_src/path/point.pxi"
include "solver_src/path/setup.pxi"
include "solver_src/path/output.pxi"
include "solver_src/path/relax.pxi"
include "solver_src/path/surrogate.pxi"
include "solver_src/path/fused.pxi"
include "solver_src/path/tableau.pxi"
include "solver_src/path/driver.pxi"
include "solver_src/path/settle.pxi"
include "solver_src/path/resume.pxi"
include "solver_src/path/tiny.pxi"
include "solver_src/path/score.pxi"
include "solver_src/path/homotopy.pxi"
