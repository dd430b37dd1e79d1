/* The core's arithmetic. Every CPU level fills one table from the same source. */
#ifndef FASTREG_SIMD_H
#define FASTREG_SIMD_H

#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__) && defined(__x86_64__)
#define SIMD_X86 1
#endif

#ifdef __GNUC__
/* Into the second-level cache, which can have more requests under way than the first. */
#define PREFETCH(address) __builtin_prefetch(address, 0, 2)
/* GCC drops a call that only prefetches, unless it is inlined first. */
#define FETCHER static inline __attribute__((always_inline)) void
#else
#define PREFETCH(address) ((void)0)
#define FETCHER static inline void
#endif

/* Quantised columns are padded with zeros to a multiple of this many entries. */
#define CODE_ALIGNMENT 16

/* They meet a vector in whole blocks, in which its even entries come before its odd ones. */
#define CODE_BLOCK 64

static inline size_t code_place(size_t row)
{
    return row - row % CODE_BLOCK + row % 2 * (CODE_BLOCK / 2) + row % CODE_BLOCK / 2;
}

/* A lane adds up this many products in single precision, before they go on in double. */
#define SINGLE_TERMS 32

#define SMALL_SIDE 64
#define INDICATOR_WORDS 8

/* A lower triangle is packed by rows, each padded to a multiple of four entries. */
static inline ptrdiff_t packed_row(ptrdiff_t row)
{
    ptrdiff_t block = row / 4;
    return 4 * (block + 1) * (row - 2 * block);
}

/* Packed genotypes meet a vector in blocks of this many bytes, with one copy as this number. */
#define PACKED_BLOCK 64
#define PACKED_UNIT 127

static inline unsigned code_at(const uint8_t *codes, size_t sample)
{
    return codes[sample / 4] >> 2 * (sample % 4) & 3;
}

/* Within a block, the first sample of every 16-bit word comes first, then the second, and so on. */
static inline size_t packed_place(size_t sample)
{
    size_t within = sample % (4 * PACKED_BLOCK);
    return sample - within + within % 8 * (PACKED_BLOCK / 2) + within / 8;
}

typedef struct { /* CSC */
    const double *values;
    const int *rows;
    const int64_t *starts, *stops;
    ptrdiff_t n, entries;
    int has_explicit; /* some column is centred explicitly */
} Compressed;

/* While the c-th of m listed columns is worked on, fetch the start of a later one. */
FETCHER fetch_column(const Compressed *X, const int *columns, ptrdiff_t c, ptrdiff_t m)
{
    const ptrdiff_t ahead = 12;
    PREFETCH(X->starts + columns[c + 2 * ahead < m ? c + 2 * ahead : m - 1]);
    const int64_t at = X->starts[columns[c + ahead < m ? c + ahead : m - 1]];
    for (int line = 0; line < 3; line++)
        PREFETCH(X->values + at + 8 * line);
    for (int line = 0; line < 2; line++)
        PREFETCH(X->rows + at + 16 * line);
}

/* Sparse columns in single precision have their entries in fours: the values, then the rows. */
static inline ptrdiff_t four_size(int is_narrow) { return is_narrow ? 24 : 32; }

typedef struct {
    uint32_t first, count; /* of fours */
    uint32_t place;        /* of the column's record */
} Span;

#define MOST_LANES 8

/* A column's record has each of these for every lane. Steps count from the anchor. */
enum { SLOPE_ABOVE, SLOPE_BELOW, KINK, SQUARE, INVERSE, MEAN, STEP, EARLIER_STEP, N_FIELDS };

/* The state of shuffled sweeps. A vector has the lanes of each row side by side. */
typedef struct {
    const char *entries;
    int is_narrow; /* rows have 16 bits */
    ptrdiff_t n, m, active;
    float margin;
    Span *spans, *order;
    float *records;
    float *limits;             /* each column's least and greatest step, or NULL */
    float *weights;            /* NULL: ones */
    float *residual, *earlier; /* its change, times the weights; and after the n rows their sum */
    float total[MOST_LANES], momentum[MOST_LANES];
    /* Of the last sweep's steps s, with D the whole change: sum of square·s·s, of square·s·D. */
    float energy[MOST_LANES], along[MOST_LANES];
    uint64_t seed;
} Shuffled;

/* A block's record has these for each coefficient. A block of one column has only three. */
enum { NOW, BEFORE, SLOPE, ROOT, CURVATURE, PULL, N_BLOCK_FIELDS };

/* Orthonormal dense columns in single precision, whose coefficients share a norm. */
typedef struct {
    const float *columns;
    double *record;
    int place, width, stride; /* in the solver's list; in columns; between the record's fields */
    int is_norm;              /* and so not negative */
    double level, radius;     /* of its penalty, and of its coefficients */
    double root, inverse;     /* of its largest curvature; and of that with the L2 term */
} SingleBlock;

/* The state of sweeps over blocks. */
typedef struct {
    SingleBlock *blocks;
    ptrdiff_t m, n, K;         /* blocks; rows, a multiple of 16, or of 32 if K is 1; residuals */
    float *residual, *earlier; /* its change since the anchor, and a sweep before */
    double *products, *steps;  /* scratch for two blocks, */
    ptrdiff_t apart;           /* this far apart */
    double momentum, energy, along; /* as in Shuffled */
    double worst;                   /* the largest squared change that a step made in its slope */
    double norms;                   /* the sum of the penalised blocks' radii */
} BlockSweep;

typedef struct { /* scaled products, and by column its norm, 1 / that, and that times a step */
    float gram[SMALL_SIDE * SMALL_SIDE];
    double norm[SMALL_SIDE], inverse[SMALL_SIDE], reach[SMALL_SIDE];
    double l1[SMALL_SIDE], l2[SMALL_SIDE], lower[SMALL_SIDE], upper[SMALL_SIDE];
    ptrdiff_t p;
} Guesser;

typedef struct { /* the state of `settle`. Its arrays by column are padded with zeros */
    ptrdiff_t p, k, steps, most_steps, updates;
    const double *gram, *square, *l1;
    double *l2, *up, *down; /* +-1 / l1, or 0 in a direction that is barred */
    double *slope, *packed, *triangle;
    double l1_level, l2_level, margin, loss;
    int is_factored, columns[SMALL_SIDE];
    double values[SMALL_SIDE], signs[SMALL_SIDE], work[2 * SMALL_SIDE];
} Settling;

#define TABLEAU_SIDE 32

typedef double TableauRow[TABLEAU_SIDE];

typedef struct { /* the state of `follow_tableau`. Rows have p entries, and zeros up to `width` */
    TableauRow xy, l1, l2, norm, w;
    TableauRow up, down;     /* as in Settling */
    TableauRow is_out, pull; /* of the support, as 0 or 1; and in it l1, with the sign of w */
    TableauRow rise, fall;   /* up and down; in the support, both are minus the sign of w */
    ptrdiff_t p, width, k, steps, most_steps;
    int is_eliminated, support[TABLEAU_SIDE + 1];
    double y_square, l1_level, l2_level, margin, loss, penalty, scale;
    _Alignas(64) TableauRow gram[TABLEAU_SIDE], rows[TABLEAU_SIDE + 2];
} Tableau;

typedef struct { /* the first six have p entries, one for y, and zeros up to `width` */
    double *mean, *rest, *square, *wear, *added, *removed, *gram, *xy;
    ptrdiff_t p, width;
    double kept, share_in, share_out, root_in, root_out;
} Slide;

#define TINY_SIDE 24
#define TINY_LANES 32

typedef struct { /* l1 and l2 are at alpha = 1 */
    double norm, centre, l1, l2, lower, upper;
} TinyColumn;

typedef struct { /* what the targets of `solve_tiny` share */
    ptrdiff_t n, p, heaviest;
    const ptrdiff_t *rows; /* where each lies in y, in bytes */
    const double *weights, *columns, *gram;
    const TinyColumn *each;
    double inverse_trace, tol;
    int has_intercept, has_unpenalised, has_far_bounds;
} Tiny;

typedef struct { /* the columns of Y, `stride` bytes apart, and their results */
    const char *y;
    ptrdiff_t stride, count;
    const double *alpha;
    double *coef, *intercept, *gap;
    char *converged;
    int64_t *n_iter;
} Targets;

/* Each entry is described where it is defined, in the headers that table.h includes. */
typedef struct {
    const char *name;
    double (*dot)(const double *a, const double *b, ptrdiff_t n);
    double (*maximum)(const double *x, ptrdiff_t n);
    void (*dots)(const double **columns, ptrdiff_t m, const double *v, ptrdiff_t n, double *out);
    void (*subtract)(const double **columns, ptrdiff_t m, const double *steps, ptrdiff_t n,
                     double *v);
    void (*cross)(const double **columns, const double **left, ptrdiff_t k, ptrdiff_t m,
                  ptrdiff_t n, double **rows);
    double (*shifted_sums)(const double *x, const double *next, int halvings, double origin,
                           const double *roots, double root, ptrdiff_t n, double *squares);
    void (*centre)(const double *x, double origin, double offset, const double *roots, double root,
                   ptrdiff_t n, double *out);
    void (*centre_row)(const char *row, int is_float32, const double *centre, const double *rest,
                       const char *next, ptrdiff_t p, double *out);
    double (*sparse_dot)(const Compressed *X, int j, const double *weights, const double *v);
    void (*sparse_sums)(const Compressed *X, int j, const double *roots, double root, double *out);
    void (*sparse_dots)(const Compressed *matrix, const int *columns, ptrdiff_t m,
                        const double *weights, const double *v, double *out);
    void (*sparse_subtract)(const double *values, const int *rows, ptrdiff_t count, double step,
                            double *v);
    void (*sparse_products)(const Compressed *X, const int *columns, ptrdiff_t m,
                            const double *centre, const double *table, ptrdiff_t count,
                            double *out);
    void (*sparse_outer)(const Compressed *X, const int *columns, ptrdiff_t m, const double *centre,
                         const double *steps, ptrdiff_t count, double *table);
    void (*forward)(const double *triangle, ptrdiff_t k, double **vectors, ptrdiff_t m);
    void (*backward)(const double *triangle, ptrdiff_t k, double *x);
    void (*small_cholesky)(const double *gram, const double *shifts, ptrdiff_t k, double *triangle);
    void (*drop_row)(double *triangle, ptrdiff_t k, ptrdiff_t row, double *carried, double *work);
    void (*solve_tiny)(const Tiny *tiny, const Targets *targets, ptrdiff_t first);
    int (*guess_support)(const Guesser *g, const double *xy, double y_norm, double l1_level,
                         double l2_level, int steps, int least, double *w);
    double (*settle)(Settling *q, const double *xy, double y_square);
    double (*follow_tableau)(Tableau *q);
    double (*slide)(const Slide *given);
    double (*centre_and_measure)(const double *x, const double *next, double origin, double offset,
                                 const double *roots, double root, ptrdiff_t n, double *out,
                                 double *square);
    double (*quantise)(const double *x, const double *next, double scale, ptrdiff_t n,
                       int8_t *codes);
    void (*round_words)(const double *x, double scale, ptrdiff_t n, int16_t *v);
    void (*code_dots)(const int8_t *codes, ptrdiff_t n, const int *columns, ptrdiff_t m,
                      const int16_t *v, double *out);
    int (*indicator_bits)(const double *x, ptrdiff_t n, uint64_t *bits, double *step);
    void (*shared_bits)(const uint64_t *bits, ptrdiff_t m, int *out);
    void (*decode)(const uint8_t *codes, ptrdiff_t first, ptrdiff_t n, const double *values,
                   double *out);
    void (*decoded_dots)(const uint8_t **columns, const double *tables, ptrdiff_t m,
                         const double *roots, ptrdiff_t n, const double *v, double *out);
    void (*subtract_decoded)(const uint8_t **columns, const double *tables, ptrdiff_t m,
                             const double *roots, ptrdiff_t n, double *v);
    void (*count_codes)(const uint8_t *codes, ptrdiff_t n, const uint8_t *chosen, ptrdiff_t count,
                        double *counts);
    void (*weigh_codes)(const uint8_t *codes, ptrdiff_t n, const double *weights, double *sums);
    void (*packed_dots)(const uint8_t *const *columns, const uint8_t *const *later,
                        const uint8_t *fills, ptrdiff_t n_bytes, const int16_t *v, double *out);
    int (*pack)(const uint8_t *counts, ptrdiff_t row_step, ptrdiff_t column_step, ptrdiff_t n,
                ptrdiff_t m, uint8_t least, uint8_t *out, ptrdiff_t stride);
    double (*code_dot)(const int8_t *codes, const float *v, ptrdiff_t n);
    void (*code_subtract)(const int8_t *codes, float step, ptrdiff_t n, float *v);
    ptrdiff_t (*grow_bounds)(double *bounds, double kept, const double *norms, double distance,
                             const double *unit, double level, ptrdiff_t p, int *crossed);
    void (*products)(const double **columns, ptrdiff_t m, const double *vectors, ptrdiff_t stride,
                     ptrdiff_t count, ptrdiff_t n, double *out);
    void (*subtract_products)(const double **columns, ptrdiff_t m, const double *steps, ptrdiff_t n,
                              double *vectors, ptrdiff_t stride, ptrdiff_t count);
    void (*scaled_subtract)(const double *x, const double *scales, double step, ptrdiff_t n,
                            double *v);
    double (*scaled_dot)(const double *a, const double *scales, const double *b, ptrdiff_t n);
    void (*sparse_scaled_subtract)(const double *values, const int *rows, ptrdiff_t count,
                                   const double *scales, double step, double *v);
    void (*exponentials)(const double *x, ptrdiff_t n, double *out);
    void (*logarithms)(const double *x, ptrdiff_t n, double *out);
    void (*logarithms_1p)(const double *x, ptrdiff_t n, double *out);
    double (*logistic)(const double *eta, const double *y, const double *weights, ptrdiff_t n,
                       double *mean, double *rest, double *residual);
    void (*largest_ratios)(const double *old, const double *now, const double *norms, ptrdiff_t n,
                           double *most);
    void (*images)(const double **columns, ptrdiff_t m, const double *steps, ptrdiff_t count,
                   ptrdiff_t n, double *vectors, ptrdiff_t stride);
    void (*gradients)(const double **columns, ptrdiff_t m, const double *vectors, ptrdiff_t stride,
                      ptrdiff_t count, ptrdiff_t n, double *out);
    double (*add_squares)(const double *x, double shift, double scale, const double *scales,
                          ptrdiff_t n, double *out);
    void (*square_roots)(const double *x, ptrdiff_t n, double *out);
    void (*to_singles)(const double *x, double shift, double scale, const double *scales,
                       ptrdiff_t n, float *out);
    void (*cross_singles)(const float *columns, ptrdiff_t stride, ptrdiff_t k, ptrdiff_t n,
                          double **rows);
    double (*divergence)(const double *mean, const double *residual, const double *theta, double t,
                         double sign, const double *weights, ptrdiff_t n, ptrdiff_t *done);
    double (*secular_root)(const double *b, const double *curvatures, ptrdiff_t size, double level,
                           double radius);
    void (*add_block)(const BlockSweep *work, const SingleBlock *block, const SingleBlock *next,
                      double *steps, float *vectors);
    void (*sweep_blocks)(BlockSweep *work);
    /* For one lane, and for eight. */
    void (*shuffled_sweep[2])(Shuffled *work);
    void (*weigh_columns[2])(Shuffled *work);
    void (*shuffled_image[2])(const Shuffled *work, float *out);
} Kernels;

extern const Kernels portable_kernels, avx2_kernels, avx512_kernels;

/* Write the tables that this CPU can run, slowest first, and return how many there are. */
int supported_kernels(const Kernels *tables[3]);

#endif
