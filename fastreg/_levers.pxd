cdef enum Lever:
    WARM_START, WORKING_SET, SKIPPING, SHADOW, GRAM, NEWTON, PREDICTION, STALE_FACTOR, CONJUGATE,
    DUAL


cdef unsigned switched_off


cdef inline bint is_on(Lever lever) noexcept nogil:
    return not (switched_off >> lever) & 1
