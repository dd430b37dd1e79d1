/* Sweeps over groups of dense columns in single precision; see methods/group_momentum.pxi. */

enum { TASK_TILE = 4, PANEL_TILE = 6 };

/* The r > 0 at which norm(b / (curvatures * r + level)) = 1, from a guess.
 * The norm's reciprocal is concave and nearly linear (Moré and Sorensen 1983), so Newton's method
 * rises to the root after its first step. */
KERNEL double secular_root(const double *b, const double *curvatures, ptrdiff_t size, double level,
                           double radius)
{
    for (int steps = 0; steps < 60; steps++) {
        vec squares = splat(0), slopes = splat(0);
        for (ptrdiff_t i = 0; i < size; i += WIDTH) {
            vec curvature = load_some(curvatures + i, MIN(size - i, WIDTH));
            vec inverse = divide(splat(1), mul_add(curvature, splat(radius), splat(level)));
            vec term = mul(load_some(b + i, MIN(size - i, WIDTH)), inverse);
            term = mul(term, term);
            squares = add(squares, term);
            slopes = mul_add(term, mul(curvature, inverse), slopes);
        }
        double square = total(squares), step = square * (sqrt(square) - 1) / total(slopes);
        radius = MAX(radius + step, 0);
        if (!(fabs(step) > 1e-8 * radius))
            break;
    }
    return radius;
}

/* Blocks of one column go in pairs, so that one pass over the residuals takes the steps of the last
 * pair and gives the products of the next. Meanwhile the pair after that is fetched. */
typedef struct {
    const float *last[2], *next[2], *later[2];
    int moves;
} Turn;

/* For `height` residuals from the first. Return next[0] @ next[1].
 * If `is_split`, they are parts of one residual, and meet the same parts of the columns. */
INLINE double exchange_tile(const BlockSweep *work, Turn turn, int moves, ptrdiff_t first,
                            int height, int is_split)
{
    const ptrdiff_t length = is_split ? work->n / height : work->n;
    float *vectors = work->residual + first * length;
    singles sums[2][TASK_TILE], scales[2][TASK_TILE], crosses[TASK_TILE];
    singles last[2] = {splat_singles(0), splat_singles(0)}, next[2] = {last[0], last[1]};
    vec wide[TASK_TILE];
    for (int k = 0; k < TASK_TILE; k++)
        for (int c = 0; c < 2; c++) {
            double step = work->steps[c * work->apart + (is_split ? 0 : first + k)];
            crosses[k] = sums[c][k] = splat_singles(0), scales[c][k] = splat_singles((float)step);
        }
    for (ptrdiff_t i = 0; i < length; i += SINGLES)
        for (int k = 0; k < height; k++) {
            const ptrdiff_t at = k * length + i;
            singles value = load_singles(vectors + at);
            for (int c = 0; c < 2; c++) {
                if (is_split || !k) {
                    last[c] = load_singles(turn.last[c] + at);
                    next[c] = load_singles(turn.next[c] + at);
                    PREFETCH(turn.later[c] + at);
                }
                value = moves ? mul_add_singles(last[c], scales[c][k], value) : value;
            }
            if (moves)
                store_singles(vectors + at, value);
            for (int c = 0; c < 2; c++)
                sums[c][k] = mul_add_singles(next[c], value, sums[c][k]);
            if (is_split || !k)
                crosses[k] = mul_add_singles(next[0], next[1], crosses[k]);
        }
    for (int c = 0; c < 2; c++) {
        for (int k = 0; k < TASK_TILE; k++)
            wide[k] = widen(sums[c][k]);
        if (is_split)
            work->products[c * work->apart] = total(add(wide[0], wide[1]));
        else
            total4(wide, work->products + c * work->apart + first);
    }
    return total(is_split ? add(widen(crosses[0]), widen(crosses[1])) : widen(crosses[0]));
}

/* The same for all K residuals. A lone one is taken as two halves, which hides the latency. */
INLINE double exchange_as(const BlockSweep *work, Turn turn, int moves)
{
    double cross = 0;
    if (work->K == 1)
        return exchange_tile(work, turn, moves, 0, 2, 1);
    for (ptrdiff_t k = 0, left = work->K; left > 0; k += TASK_TILE, left -= TASK_TILE)
#define WITH(height) exchange_tile(work, turn, moves, k, height, 0)
        cross = left > 3 ? WITH(4) : left == 3 ? WITH(3) : left == 2 ? WITH(2) : WITH(1);
#undef WITH
    return cross;
}

/* values = columns @ v, or if `adds`, v += values @ columns while `later` is fetched */
INLINE void panel_tile(const float *columns, int width, ptrdiff_t n, int adds, double *values,
                       float *v, const float *later)
{
    singles held[PANEL_TILE];
    for (int a = 0; a < width; a++)
        held[a] = splat_singles(adds ? (float)values[a] : 0);
    for (ptrdiff_t i = 0; i < n; i += SINGLES) {
        singles value = load_singles(v + i);
        for (int a = 0; a < width; a++)
            if (adds) {
                PREFETCH(later + a * n + i);
                value = mul_add_singles(load_singles(columns + a * n + i), held[a], value);
            } else
                held[a] = mul_add_singles(load_singles(columns + a * n + i), value, held[a]);
        if (adds)
            store_singles(v + i, value);
    }
    for (int a = 0; a < (adds ? 0 : width); a++)
        values[a] = total(widen(held[a]));
}

/* The same for all of a block's columns and K vectors. `values` has the shape (K, width). */
INLINE void visit_panel(const BlockSweep *work, const SingleBlock *block, int adds, double *values,
                        float *vectors, const float *later)
{
    const ptrdiff_t n = work->n, width = block->width;
    for (ptrdiff_t a = 0, tiles = (width + PANEL_TILE - 1) / PANEL_TILE, part; tiles; a += part) {
        part = (width - a) / tiles--;
        for (ptrdiff_t k = 0; k < work->K; k++)
#define WITH(count)                                                                                \
    panel_tile(block->columns + a * n, count, n, adds, values + k * width + a, vectors + k * n,    \
               later + a * n)
            part == 1   ? WITH(1)
            : part == 2 ? WITH(2)
            : part == 3 ? WITH(3)
            : part == 4 ? WITH(4)
            : part == 5 ? WITH(5)
                        : WITH(6);
#undef WITH
    }
}

/* vectors += steps @ the block's columns, while those of the `next` block are fetched */
KERNEL void add_block(const BlockSweep *work, const SingleBlock *block, const SingleBlock *next,
                      double *steps, float *vectors)
{
    visit_panel(work, block, 1, steps, vectors, next->columns);
}

/* Minimise over a block of one coefficient, given its product. Return the square of its step.
 * The second of a pair adds `cross` times the first's step to its product. */
INLINE double move_lone(BlockSweep *work, SingleBlock *block, int is_second, double cross)
{
    double product = is_second ? work->products[work->apart] + cross * work->steps[0]
                               : work->products[0];
    double *own = block->record, last = own[NOW * block->stride];
    double from = last + work->momentum * (last - own[BEFORE * block->stride]);
    double b = own[SLOPE * block->stride] + block->root * (block->root * from + product);
    block->radius = MAX((block->is_norm ? b : fabs(b)) - block->level, 0) * block->inverse;
    double to = copysign(block->radius, b), back = block->root * (from - to);
    own[NOW * block->stride] = to, own[BEFORE * block->stride] = last;
    work->steps[is_second * work->apart] = back;
    work->along += back * block->root * (last - to);
    return back * back;
}

/* The same for any block. One that is round has one column, and so one curvature. */
INLINE double move_block(BlockSweep *work, SingleBlock *block, int is_round, int is_second,
                         double cross)
{
    const ptrdiff_t size = block->stride, count = block->width * work->K;
    double *own = block->record, *now = own + NOW * size, *before = own + BEFORE * size;
    double *products = work->products + is_second * work->apart;
    double *steps = work->steps + is_second * work->apart, *b = is_round ? steps : own + PULL * size;
    vec squares = splat(0), energy = splat(0), along = splat(0);
#define ROOT_AT(i) (is_round ? splat(block->root) : load(own + ROOT * size + i))
#define FROM(last, i) mul_add(splat(work->momentum), sub(last, load(before + i)), last)
    for (ptrdiff_t i = 0; i < count; i += WIDTH) {
        vec pull = load_some(products + i, MIN(count - i, WIDTH));
        pull = is_second ? mul_add(splat(cross), load(work->steps + i), pull) : pull;
        pull = mul_add(ROOT_AT(i), FROM(load(now + i), i), pull);
        pull = mul_add(ROOT_AT(i), pull, load(own + SLOPE * size + i));
        store(b + i, pull);
        squares = mul_add(pull, pull, squares);
    }
    double score = sqrt(total(squares)), level = block->level, radius = 0;
    if (score > level)
        radius = is_round ? (score - level) * block->inverse
                          : secular_root(b, own + CURVATURE * size, count, level, block->radius);
    const vec round_share = splat(is_round && radius ? radius / score : 0);
    for (ptrdiff_t i = 0; i < count; i += WIDTH) {
        vec share = is_round ? round_share
                             : divide(splat(radius), mul_add(load(own + CURVATURE * size + i),
                                                             splat(radius), splat(level)));
        vec last = load(now + i), to = mul(share, load(b + i));
        vec back = mul(ROOT_AT(i), sub(FROM(last, i), to));
        store(now + i, to), store(before + i, last), store(steps + i, back);
        energy = mul_add(back, back, energy);
        along = mul_add(mul(back, ROOT_AT(i)), sub(last, to), along);
    }
#undef FROM
#undef ROOT_AT
    block->radius = radius;
    work->along += total(along);
    return total(energy);
}

INLINE int note_move(BlockSweep *work, const SingleBlock *block, double energy)
{
    work->energy += energy;
    work->worst = MAX(work->worst, energy * block->root * block->root);
    work->norms += block->level ? block->radius : 0;
    return energy != 0;
}

INLINE int move_round(BlockSweep *work, SingleBlock *block, int is_second, double cross)
{
    return note_move(work, block, work->K == 1 ? move_lone(work, block, is_second, cross)
                                               : move_block(work, block, 1, is_second, cross));
}

/* Extrapolate by `momentum`, and minimise over each block in turn. */
KERNEL void sweep_blocks(BlockSweep *work)
{
    const ptrdiff_t m = work->m;
    SingleBlock *blocks = work->blocks;
    Turn turn = {.last = {blocks->columns, blocks->columns}, .moves = 0};
    extrapolate_single(work->residual, work->earlier, work->K * work->n, (float)work->momentum);
    work->energy = work->along = work->worst = work->norms = 0;
    for (ptrdiff_t c = 0; c < m || turn.moves;) {
        int count = c < m && blocks[c].width == 1;
        count += count && c + 1 < m && blocks[c + 1].width == 1;
        for (int i = 0; i < 2; i++) {
            const SingleBlock *later = blocks + MIN(c + MAX(count, 1) + i, m - 1);
            turn.next[i] = i < count ? blocks[c + i].columns : turn.last[i];
            turn.later[i] = later->columns;
            for (int line = 0; line < MIN(3 * later->stride, 80); line += 8)
                PREFETCH(later->record + line);
        }
        if (!count && !turn.moves) {
            visit_panel(work, blocks + c, 0, work->products, work->residual, NULL);
            if (note_move(work, blocks + c, move_block(work, blocks + c, 0, 0, 0)))
                visit_panel(work, blocks + c, 1, work->steps, work->residual, turn.later[0]);
            c++;
            continue;
        }
        double cross = turn.moves ? exchange_as(work, turn, 1) : exchange_as(work, turn, 0);
        turn.moves = count && move_round(work, blocks + c, 0, 0);
        if (count == 2)
            turn.moves |= move_round(work, blocks + c + 1, 1, cross);
        else
            memset(work->steps + work->apart, 0, work->K * sizeof(double));
        turn.last[0] = turn.next[0], turn.last[1] = turn.next[1], c += count;
    }
}
