/* Included by each level once it has defined `vec` and the operations on it. */
#include <math.h>
#include <string.h>

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

#include "columns.h"
#include "elementary.h"
#include "genotypes.h"
#include "indicators.h"
#include "panels.h"
#include "shadow.h"
#include "sparse.h"
#include "triangle.h"
#include "settle.h"
#include "tableau.h"
#include "sliding.h"
#include "support.h"
#include "tiny.h"

INLINE float splat_single(float x) { return x; }
INLINE float load_single(const float *from) { return *from; }
INLINE void store_single(float *to, float a) { *to = a; }
INLINE float add_single(float a, float b) { return a + b; }
INLINE float sub_single(float a, float b) { return a - b; }
INLINE float mul_single(float a, float b) { return a * b; }
INLINE float larger_single(float a, float b) { return MAX(a, b); }
INLINE float lesser_single(float a, float b) { return MIN(a, b); }
INLINE int is_zero_single(float a) { return a == 0; }

#define LANES 1
#include "shuffled.h"
#define LANES MOST_LANES
#include "shuffled.h"
#include "blocks.h"

const Kernels TABLE = {
    .name = LEVEL,
    .dot = dot,
    .maximum = maximum,
    .dots = dots,
    .subtract = subtract,
    .cross = cross,
    .shifted_sums = shifted_sums,
    .centre = centre,
    .centre_row = centre_row,
    .sparse_dot = sparse_dot,
    .sparse_sums = sparse_sums,
    .sparse_dots = sparse_dots,
    .sparse_subtract = sparse_subtract,
    .sparse_products = sparse_products,
    .sparse_outer = sparse_outer,
    .forward = forward,
    .backward = backward,
    .small_cholesky = small_cholesky,
    .drop_row = drop_row,
    .solve_tiny = solve_tiny,
    .guess_support = guess_support,
    .settle = settle,
    .follow_tableau = follow_tableau,
    .slide = slide,
    .centre_and_measure = centre_and_measure,
    .quantise = quantise,
    .round_words = round_words,
    .code_dots = code_dots,
    .indicator_bits = indicator_bits,
    .shared_bits = shared_bits,
    .decode = decode,
    .decoded_dots = decoded_dots,
    .subtract_decoded = subtract_decoded,
    .count_codes = count_codes,
    .weigh_codes = weigh_codes,
    .packed_dots = packed_dots,
    .pack = pack,
    .code_dot = code_dot,
    .code_subtract = code_subtract,
    .grow_bounds = grow_bounds,
    .products = products,
    .subtract_products = subtract_products,
    .scaled_subtract = scaled_subtract,
    .scaled_dot = scaled_dot,
    .sparse_scaled_subtract = sparse_scaled_subtract,
    .exponentials = exponentials,
    .logarithms = logarithms,
    .logarithms_1p = logarithms_1p,
    .logistic = logistic,
    .largest_ratios = largest_ratios,
    .images = images,
    .gradients = gradients,
    .add_squares = add_squares,
    .square_roots = square_roots,
    .to_singles = to_singles,
    .cross_singles = cross_singles,
    .divergence = divergence,
    .secular_root = secular_root,
    .add_block = add_block,
    .sweep_blocks = sweep_blocks,
    .shuffled_sweep = {sweep_single, sweep_octet},
    .weigh_columns = {weigh_single, weigh_octet},
    .shuffled_image = {image_single, image_octet},
};
