from ._design cimport Operations

cdef Operations dense_operations
