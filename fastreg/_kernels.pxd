from libc.stdint cimport int8_t, int16_t


cdef extern from "_simd/simd.h" nogil:
    enum: CODE_ALIGNMENT
    void PREFETCH(const void* address)
    Py_ssize_t packed_row(Py_ssize_t row)

    ctypedef struct Kernels:
        const char* name
        double dot(const double* a, const double* b, Py_ssize_t n) nogil
        double maximum(const double* x, Py_ssize_t n) nogil
        void dots(const double** columns, Py_ssize_t m, const double* v, Py_ssize_t n,
                  double* out) nogil
        void subtract(const double** columns, Py_ssize_t m, const double* steps, Py_ssize_t n,
                      double* v) nogil
        void cross(const double** columns, Py_ssize_t k, Py_ssize_t m, Py_ssize_t n,
                   double** rows) nogil
        double shifted_sums(const double* x, const double* next, double origin, const double* roots,
                            double root, Py_ssize_t n, double* squares) nogil
        void centre(const double* x, double origin, double offset, const double* roots,
                    double root, Py_ssize_t n, double* out) nogil
        double sparse_dot(const double* values, const int* rows, Py_ssize_t count,
                          const double* weights, const double* v) nogil
        void sparse_subtract(const double* values, const int* rows, Py_ssize_t count, double step,
                             double* v) nogil
        void forward(const double* triangle, Py_ssize_t k, double** vectors, Py_ssize_t m) nogil
        void backward(const double* triangle, Py_ssize_t k, double* x) nogil
        void drop_row(double* triangle, Py_ssize_t k, Py_ssize_t row, double* carried,
                      double* work) nogil
        double quantise(const double* x, Py_ssize_t n, int8_t* codes, double* square,
                        double* error) nogil
        void code_dots(const int8_t* codes, Py_ssize_t n, const int* columns, Py_ssize_t m,
                       const int16_t* v, double* out) nogil
        Py_ssize_t grow_bounds(double* bounds, double kept, const double* reach, double distance,
                               const double* unit, double level, Py_ssize_t p, int* crossed) nogil

    int supported_kernels(const Kernels** tables)


cdef Kernels simd
