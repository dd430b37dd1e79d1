"""Cache-line-aligned memory without the GIL. Failure is a MemoryError."""


cdef extern from * nogil:
    """
    #ifdef __linux__
    #include <sys/mman.h>
    /* Faulting small pages in would cost as much as filling them. */
    static void prefer_huge_pages(void *start, size_t size) {
        if (size >= (4 << 20))
            madvise((void *)((uintptr_t)start / 4096 * 4096), size, MADV_HUGEPAGE);
    }
    #else
    #define prefer_huge_pages(start, size)
    #endif

    #ifdef __SANITIZE_ADDRESS__
    #include <sanitizer/asan_interface.h>
    #else
    #define ASAN_POISON_MEMORY_REGION(start, size)
    #endif
    """
    void forbid "ASAN_POISON_MEMORY_REGION"(void* start, size_t size)
    void prefer_huge_pages(void* start, size_t size)

cdef enum:
    LINE = 64
    LEAST_KEPT = 256 << 10
    MOST_KEPT = 31 << 20  # glibc learns nothing from a block of 32 MB


cdef void* allocate(Pool* pool, size_t size) except NULL nogil:
    return enrol(pool, checked(PyMem_RawMalloc(size + sizeof(Allocation) + LINE), size), size)


cdef inline char* checked(void* start, size_t size) except NULL nogil:
    if start == NULL:
        with gil:
            raise MemoryError(f"could not allocate {size:,} bytes")
    return <char*> start


cdef inline char* aligned_in(char* start) noexcept nogil:
    return <char*> ((<uintptr_t> start + sizeof(Allocation) + LINE) // LINE * LINE)


cdef void* enrol(Pool* pool, char* start, size_t size) noexcept nogil:
    prefer_huge_pages(start, size)
    cdef Allocation* block = <Allocation*> aligned_in(start) - 1
    forbid(<char*> (block + 1) + size, start + LINE - <char*> block)  # the slack at the end
    block[0] = Allocation(next=pool.first, link=&pool.first, start=start, size=size)
    if pool.first:
        pool.first.link = &block.next
    pool.first = block
    return block + 1


cdef void* hand_over(void* data, size_t size, Pool* pool) except NULL nogil:
    """Give an array this size and this pool. The system resizes a large one without a copy."""
    cdef Allocation old = (<Allocation*> data - 1)[0]
    cdef size_t offset = <char*> data - <char*> old.start
    cdef char* start = checked(PyMem_RawRealloc(old.start, size + sizeof(Allocation) + LINE), size)
    leave_pool(&old)
    if aligned_in(start) != start + offset:
        memmove(aligned_in(start), start + offset, min(size, old.size))
    return enrol(pool, start, size)


cdef void* allocate_zeros(Pool* pool, size_t size) except NULL nogil:
    return memset(allocate(pool, size), 0, size)


cdef int grow(Pool* pool, void* pointer, size_t size) except -1 nogil:
    cdef void* old
    memcpy(&old, pointer, sizeof(void*))
    cdef size_t old_size = (<Allocation*> old - 1).size if old else 0
    size = max(size, old_size + old_size // 2)
    cdef void* grown = hand_over(old, size, pool) if old else allocate(pool, size)
    memcpy(pointer, &grown, sizeof(void*))
    return 0


cdef void release(Pool* pool) noexcept nogil:
    cdef void* start
    cdef size_t total = 0
    while pool.first:
        start, total = pool.first.start, total + pool.first.size
        leave_pool(pool.first)
        PyMem_RawFree(start)
    # glibc keeps freed pages for the next fit only up to twice the largest block that it has freed.
    if total >= LEAST_KEPT:
        PyMem_RawFree(PyMem_RawMalloc(min(total, <size_t> MOST_KEPT)))


cdef inline void leave_pool(const Allocation* block) noexcept nogil:
    block.link[0] = block.next
    if block.next:
        block.next.link = block.link
