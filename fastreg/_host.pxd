# The core's one link to Python. Work is counted in multiply-adds.
cdef struct Host:
    void* scheduler  # a borrowed _threads.Scheduler, or None
    Py_ssize_t threads  # how many `spread` may use
    double unreported_work
    Py_ssize_t finished  # units of progress since the last report

ctypedef int (*Task)(void* context, Py_ssize_t start, Py_ssize_t stop) except -1 nogil

cdef enum:
    REPORT_WORK = 30_000_000  # some ten milliseconds

cdef int report(Host* host) except -1 nogil
cdef int spread(Host* host, Task task, void* context, Py_ssize_t count,
                double work_each) except -1 nogil


cdef inline int spend(Host* host, double work) except -1 nogil:
    """Count work, and now and then let Python show progress or raise KeyboardInterrupt."""
    host.unreported_work += work
    return report(host) if host.unreported_work > REPORT_WORK else 0
