"""The losses other than squared error. The interface is losses.pxd."""

from libc.float cimport DBL_EPSILON, DBL_MAX, DBL_MIN
from libc.math cimport INFINITY, exp, expm1, fabs, log, log1p, sqrt
from libc.string cimport memcpy, memset

from .columns cimport Pool, add_multiple, allocate_zeros, reserve, simd, subtract_constant

# The mean that stands in for 0, where a training fold lacks a class or has only zero counts.
cdef double ABSENT_MEAN = 1e-5
# The intercept of a class without rows. Its probability is then 0, and so are its correlations.
ABSENT_INTERCEPT = -1e4

cdef dict LOSSES = {}


cdef int register(str name, const Loss* loss) except -1:
    LOSSES[name] = <size_t> loss
    return 0


cdef const Loss* loss_named(str name) except? NULL:
    """NULL for squared error, which the storages minimise as they are."""
    return <const Loss*> <size_t> LOSSES[name] if name else NULL


include "losses_src/links.pxi"
include "losses_src/entropy.pxi"
include "losses_src/log_link.pxi"
include "losses_src/binomial.pxi"
include "losses_src/poisson.pxi"
include "losses_src/gamma.pxi"
include "losses_src/tweedie.pxi"
include "losses_src/negative_binomial.pxi"
include "losses_src/multinomial.pxi"
include "losses_src/spans.pxi"
include "losses_src/cox.pxi"
include "losses_src/order.pxi"
include "losses_src/clipped.pxi"
include "losses_src/huber.pxi"
include "losses_src/quantile.pxi"
