"""Come back to Python for Ctrl-C and progress."""


cdef int report(Host* host) except -1 nogil:
    with gil:
        PyErr_CheckSignals()
        if <object> host.scheduler is not None:
            (<object> host.scheduler).poll(host.finished)
    host.unreported_work = host.finished = 0
    return 0
