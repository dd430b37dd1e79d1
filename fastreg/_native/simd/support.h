/* Guess an elastic net's support by proximal gradient steps with momentum (Beck and Teboulle 2009),
 * in single precision. On a small Gram matrix a whole step costs what a few coordinates would. */

#define EACH_COLUMN for (int j = 0; j < SMALL_SIDE; j++)

/* Move w by this many steps and return 1; or return 0 if fewer than `least` columns would enter. */
KERNEL int guess_support(const Guesser *g, const double *xy, double y_norm, double l1_level,
                         double l2_level, int steps, int least, double *w)
{
    _Alignas(64) float pull[SMALL_SIDE], level[SMALL_SIDE], shrink[SMALL_SIDE], lower[SMALL_SIDE],
        upper[SMALL_SIDE], now[SMALL_SIDE], ahead[SMALL_SIDE];
    double unit = 1 / y_norm;
    EACH_COLUMN {
        double scale = g->norm[j] * unit;
        pull[j] = (float)(xy[j] * unit * g->reach[j]);
        level[j] = (float)(l1_level * unit * g->l1[j]);
        shrink[j] = 1 / (float)(1 + l2_level * g->l2[j]);
        lower[j] = (float)(g->lower[j] * unit), upper[j] = (float)(g->upper[j] * unit);
        now[j] = ahead[j] = (float)(w[j] * scale);
    }
    for (int step = 0; step < steps; step++) {
        _Alignas(64) float even[SMALL_SIDE], odd[SMALL_SIDE];
        float momentum = MIN(step / (step + 2.0f), 0.65f);
        int entering = 0;
        EACH_COLUMN even[j] = pull[j], odd[j] = ahead[j];
        for (ptrdiff_t k = 0; k < g->p; k += 2) {
            float first = ahead[k], second = ahead[k + 1];
            EACH_COLUMN even[j] -= first * g->gram[k * SMALL_SIDE + j];
            EACH_COLUMN odd[j] -= second * g->gram[(k + 1) * SMALL_SIDE + j];
        }
        EACH_COLUMN {
            float v = even[j] + odd[j], low = -level[j], high = level[j], before = now[j];
            float least_v = lower[j], most_v = upper[j];
            v = (v - MIN(MAX(v, low), high)) * shrink[j];
            v = MIN(MAX(v, least_v), most_v);
            entering += (before == 0) & (v != 0);
            now[j] = v, ahead[j] = v + momentum * (v - before);
        }
        if (!step && entering < least)
            return 0;
    }
    EACH_COLUMN w[j] = now[j] * y_norm * g->inverse[j];
    return 1;
}
