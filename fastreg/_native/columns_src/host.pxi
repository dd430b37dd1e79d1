"""Come back to Python for Ctrl-C, progress and threads."""


cdef int report(Host* host) except -1 nogil:
    with gil:
        PyErr_CheckSignals()
        if <object> host.scheduler is not None:
            (<object> host.scheduler).poll(host.finished)
    host.unreported_work = host.finished = 0
    return 0


cdef int run_in_pieces(Host* host, Task task, void* context, Py_ssize_t count,
                       double work_each) except -1 nogil:
    """Run a task over range(count) in pieces, on several threads where that pays."""
    cdef Py_ssize_t start = 0, stop, size = <Py_ssize_t> (REPORT_WORK / (work_each + 1)) + 64
    if host.threads > 1 and count * work_each > THREADED_WORK:
        with gil:
            run_on_threads(host, task, context, count, min(size, count // host.threads + 1))
        return 0
    while start < count:
        stop = min(start + size, count)
        task(context, start, stop)
        spend(host, (stop - start) * work_each)
        start = stop
    return 0


cdef run_on_threads(Host* host, Task task, void* context, Py_ssize_t count, Py_ssize_t size):
    def run(Py_ssize_t start):
        with nogil:
            task(context, start, min(start + size, count))

    (<object> host.scheduler).map(run, range(0, count, size))
