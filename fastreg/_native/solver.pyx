"""Certified regularisation paths, on any storage. The interface is solver.pxd."""

from libc.float cimport DBL_EPSILON, DBL_MAX, DBL_MIN
from libc.math cimport INFINITY, ceil, copysign, exp, fabs, log, log10, sqrt
from libc.string cimport memcpy, memmove, memset
from scipy.linalg.cython_lapack cimport dgesdd, dpotrf, dpotri, dpstrf, dsyevd

from .columns cimport *
from .losses cimport ABSENT_INTERCEPT, DualPoint, Loss, Response

include "costs.pxi"
include "solver_src/types.pxi"
include "solver_src/rounding.pxi"
include "solver_src/vectors.pxi"
include "solver_src/lapack.pxi"
include "solver_src/elastic_net.pxi"
include "solver_src/state.pxi"
include "solver_src/screen.pxi"
include "solver_src/certificate.pxi"
include "solver_src/factor.pxi"
include "solver_src/cg.pxi"
include "../_cd.pyx"
include "solver_src/newton.pxi"
include "solver_src/projection.pxi"
include "solver_src/dual.pxi"
include "solver_src/group_lasso.pxi"
include "solver_src/group_products.pxi"
include "solver_src/group_newton.pxi"
include "solver_src/garrote.pxi"
include "solver_src/model.pxi"
include "solver_src/majoriser.pxi"
include "solver_src/proximal.pxi"
include "solver_src/choice.pxi"
include "solver_src/point.pxi"
include "solver_src/output.pxi"
include "solver_src/relax.pxi"
include "solver_src/held_back.pxi"
include "solver_src/driver.pxi"
include "solver_src/score.pxi"
