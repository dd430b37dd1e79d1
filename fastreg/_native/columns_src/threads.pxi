"""Loops that native threads share without the GIL. The caller takes part, and hears Ctrl-C."""

cdef extern from "simd/threads.h" nogil:
    ctypedef struct Thread:
        void (*run)(Thread* thread) noexcept nogil
        void* context
        int number

    bint start_thread(Thread* thread)
    void join_thread(Thread* thread)
    int64_t fetch_add(int64_t* counter, int64_t step)


cdef struct Loop:
    Chore chore
    void* context
    int64_t next, count


cdef void take_chunks(Thread* thread) noexcept nogil:
    cdef Loop* loop = <Loop*> thread.context
    cdef int64_t chunk = fetch_add(&loop.next, 1)
    while chunk < loop.count:
        loop.chore(loop.context, chunk, thread.number)
        chunk = fetch_add(&loop.next, 1)


cdef inline Py_ssize_t repaid_threads(const Host* host, double work) noexcept nogil:
    return <Py_ssize_t> max(min(min(<double> host.threads, MOST_THREADS), work / THREAD_WORK), 1)


cdef int run_chunks(Host* host, Chore chore, void* context, Py_ssize_t count,
                    double work_each) except -1 nogil:
    """Run each chunk once, on threads numbered below both `host.threads` and `count`."""
    cdef Thread threads[MOST_THREADS]
    cdef Loop loop = Loop(chore=chore, context=context, next=0, count=count)
    cdef Py_ssize_t started = 1, wanted = min(repaid_threads(host, count * work_each), count)
    cdef int64_t chunk
    while started < wanted:
        threads[started].run, threads[started].context = take_chunks, &loop
        threads[started].number = started
        if not start_thread(threads + started):
            break
        started += 1
    try:
        chunk = fetch_add(&loop.next, 1)
        while chunk < count:
            chore(context, chunk, 0)
            spend(host, work_each)
            chunk = fetch_add(&loop.next, 1)
    finally:
        fetch_add(&loop.next, count)  # after an error, the others begin no more
        while started > 1:
            started -= 1
            join_thread(threads + started)
    return 0


cdef struct Pieces:
    Task task
    Survey survey
    void* context
    Py_ssize_t count, size
    void* errors  # a borrowed list


cdef inline Py_ssize_t piece_size(const Host* host, Py_ssize_t count,
                                  double work_each) noexcept nogil:
    return min(<Py_ssize_t> (REPORT_WORK / (work_each + 1)) + 64,
               count // repaid_threads(host, count * work_each) + 1)


cdef void run_piece(void* context, Py_ssize_t piece, int thread) noexcept nogil:
    cdef const Pieces* p = <Pieces*> context
    p.task(p.context, piece * p.size, min((piece + 1) * p.size, p.count))


cdef int run_in_pieces(Host* host, Task task, void* context, Py_ssize_t count,
                       double work_each) except -1 nogil:
    """Run a task over range(count) in pieces, on several threads where that pays."""
    cdef Py_ssize_t size = piece_size(host, count, work_each)
    cdef Pieces pieces = Pieces(task=task, survey=NULL, context=context, count=count, size=size,
                                errors=NULL)
    return run_chunks(host, run_piece, &pieces, (count + size - 1) // size,
                      min(size, count) * work_each)


cdef void survey_piece(void* context, Py_ssize_t piece, int thread) noexcept with gil:
    """Taking the GIL first gives a native thread the state that holds an exception."""
    cdef const Pieces* p = <Pieces*> context
    try:
        if not <list> p.errors:
            with nogil:
                p.survey(p.context, piece * p.size, min((piece + 1) * p.size, p.count))
    except BaseException as error:
        (<list> p.errors).append(error)


cdef int survey_in_pieces(Host* host, Survey survey, void* context, Py_ssize_t count,
                          double work_each) except -1 nogil:
    """The same for a first look at X, which may raise."""
    cdef Py_ssize_t size = piece_size(host, count, work_each)
    cdef Pieces pieces = Pieces(task=NULL, survey=survey, context=context, count=count, size=size,
                                errors=NULL)
    if size >= count:
        survey(context, 0, count)
        return spend(host, count * work_each)
    with gil:
        return run_survey(host, &pieces, size * work_each)


cdef int run_survey(Host* host, Pieces* pieces, double work_each) except -1:
    errors = []
    pieces.errors = <void*> errors
    with nogil:
        run_chunks(host, survey_piece, pieces, (pieces.count - 1) // pieces.size + 1, work_each)
    if errors:
        raise errors.pop()
    return 0
