"""The columns of X, however they are stored. The interface is columns.pxd."""

from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc, PyMem_RawRealloc
from libc.float cimport DBL_EPSILON, DBL_MIN
from libc.math cimport INFINITY, cbrt, fabs, sqrt
from libc.stdint cimport int8_t, int16_t, int64_t, uint8_t, uint16_t, uint32_t, uintptr_t
from libc.string cimport memcmp, memcpy, memmove, memset
from scipy.linalg.cython_blas cimport dgemm, dsyrk

include "costs.pxi"
include "columns_src/memory.pxi"
include "columns_src/host.pxi"
include "columns_src/threads.pxi"
include "columns_src/levers.pxi"
include "columns_src/counters.pxi"
include "columns_src/kernels.pxi"
include "columns_src/blas.pxi"
include "columns_src/source.pxi"
include "columns_src/design.pxi"
include "columns_src/cache.pxi"
include "columns_src/shadow.pxi"
include "columns_src/genotypes.pxi"
include "columns_src/row_major.pxi"
include "columns_src/dense.pxi"
include "columns_src/panels.pxi"
include "columns_src/packed.pxi"
include "columns_src/sketch.pxi"
include "columns_src/sparse.pxi"
include "columns_src/sparse_vectors.pxi"
include "columns_src/singles.pxi"
include "columns_src/indicators.pxi"
include "columns_src/tabular.pxi"
include "columns_src/covariance.pxi"
include "columns_src/gram.pxi"
include "columns_src/stacked.pxi"
include "columns_src/prepare.pxi"
