/* Plain C. Pairs of doubles let a compiler use whatever 128-bit registers the CPU has. */
#include <math.h>

#include "simd.h"

#define LEVEL "portable"
#define TABLE portable_kernels
#define KERNEL static
#ifdef __GNUC__
#define INLINE static inline __attribute__((always_inline))
#else
#define INLINE static inline
#endif
#define WIDTH 2
#define TILE 3

typedef struct { double low, high; } vec;

INLINE vec splat(double x) { return (vec){x, x}; }
INLINE vec load(const double *from) { return (vec){from[0], from[1]}; }
INLINE vec load_first(const double *from, ptrdiff_t count) { return (vec){from[0], 0}; }
INLINE vec load_widened(const float *from) { return (vec){from[0], from[1]}; }
INLINE void store(double *to, vec a) { to[0] = a.low, to[1] = a.high; }
INLINE vec add(vec a, vec b) { return (vec){a.low + b.low, a.high + b.high}; }
INLINE vec sub(vec a, vec b) { return (vec){a.low - b.low, a.high - b.high}; }
INLINE vec mul(vec a, vec b) { return (vec){a.low * b.low, a.high * b.high}; }
INLINE vec mul_add(vec a, vec b, vec c) { return add(mul(a, b), c); }
INLINE double maximum_of(double a, double b) { return a > b ? a : b; }
INLINE double minimum_of(double a, double b) { return a < b ? a : b; }
INLINE vec divide(vec a, vec b) { return (vec){a.low / b.low, a.high / b.high}; }
INLINE vec larger(vec a, vec b)
{
    return (vec){maximum_of(a.low, b.low), maximum_of(a.high, b.high)};
}
INLINE vec lesser(vec a, vec b)
{
    return (vec){minimum_of(a.low, b.low), minimum_of(a.high, b.high)};
}

typedef union { vec values; uint64_t bits[2]; } pun;

/* 2 ** (the low bits of a, less the bias) */
INLINE vec to_exponent(vec a)
{
    pun both = {a};
    for (int i = 0; i < 2; i++)
        both.bits[i] <<= 52;
    return both.values;
}
/* 2 ** 52 + the biased exponent of a > 0 */
INLINE vec from_exponent(vec a)
{
    pun both = {a};
    for (int i = 0; i < 2; i++)
        both.bits[i] = both.bits[i] >> 52 | UINT64_C(0x433) << 52;
    return both.values;
}
INLINE vec max_abs(vec most, vec a)
{
    return (vec){maximum_of(most.low, fabs(a.low)), maximum_of(most.high, fabs(a.high))};
}
INLINE unsigned greater(vec a, vec b) { return (a.low > b.low) | (a.high > b.high) << 1; }
INLINE unsigned differs(vec a, vec b) { return (a.low != b.low) | (a.high != b.high) << 1; }
INLINE double total(vec a) { return a.low + a.high; }
INLINE double largest(vec a) { return maximum_of(a.low, a.high); }
INLINE void total4(const vec a[4], double out[4])
{
    for (int i = 0; i < 4; i++)
        out[i] = total(a[i]);
}

/* Four doubles at every level. */
typedef struct { vec low, high; } quad;

INLINE quad splat_quad(double x) { return (quad){splat(x), splat(x)}; }
INLINE quad load_quad(const double *from) { return (quad){load(from), load(from + 2)}; }
INLINE quad add_quad(quad a, quad b) { return (quad){add(a.low, b.low), add(a.high, b.high)}; }
INLINE quad mask_quad(quad a, const int64_t masks[4])
{
    pun halves[2] = {{a.low}, {a.high}};
    for (int i = 0; i < 4; i++)
        halves[i / 2].bits[i % 2] &= (uint64_t)masks[i];
    return (quad){halves[0].values, halves[1].values};
}
INLINE quad mul_quad(quad a, quad b) { return (quad){mul(a.low, b.low), mul(a.high, b.high)}; }
INLINE quad mul_add_quad(quad a, quad b, quad c)
{
    return (quad){mul_add(a.low, b.low, c.low), mul_add(a.high, b.high, c.high)};
}
INLINE quad gather_quad(const double *v, const int at[4])
{
    return (quad){{v[at[0]], v[at[1]]}, {v[at[2]], v[at[3]]}};
}
INLINE double lane(quad a, int i)
{
    vec half = i < 2 ? a.low : a.high;
    return i % 2 ? half.high : half.low;
}
INLINE void store_quad(double *to, quad a) { store(to, a.low), store(to + 2, a.high); }
INLINE void transpose(quad a[4])
{
    const quad b[4] = {a[0], a[1], a[2], a[3]};
    for (int i = 0; i < 4; i++)
        a[i] = (quad){{lane(b[0], i), lane(b[1], i)}, {lane(b[2], i), lane(b[3], i)}};
}

#define SINGLES 4
typedef struct { float lanes[SINGLES]; } singles;

INLINE singles splat_singles(float x) { return (singles){{x, x, x, x}}; }
INLINE singles load_singles(const float *x) { return (singles){{x[0], x[1], x[2], x[3]}}; }
INLINE void store_singles(float *to, singles a)
{
    for (int i = 0; i < SINGLES; i++)
        to[i] = a.lanes[i];
}
INLINE singles mul_add_singles(singles a, singles b, singles c)
{
    for (int i = 0; i < SINGLES; i++)
        c.lanes[i] += a.lanes[i] * b.lanes[i];
    return c;
}
/* codes * b + c */
INLINE singles code_mul_add(const int8_t *codes, singles b, singles c)
{
    for (int i = 0; i < SINGLES; i++)
        c.lanes[i] += codes[i] * b.lanes[i];
    return c;
}
INLINE void total4_singles(const singles a[4], double out[4])
{
    for (int i = 0; i < 4; i++)
        out[i] = (a[i].lanes[0] + a[i].lanes[2]) + (a[i].lanes[1] + a[i].lanes[3]);
}
/* Doubles with the same total. */
INLINE vec widen(singles a) { return (vec){a.lanes[0] + a.lanes[2], a.lanes[1] + a.lanes[3]}; }

/* The low byte of each of CODE_ALIGNMENT doubles. */
INLINE void store_codes(int8_t *to, const vec *a)
{
    for (int i = 0; i < CODE_ALIGNMENT; i++)
        to[i] = (int8_t)(pun){a[i / WIDTH]}.bits[i % WIDTH];
}

/* out[c] += columns[c][start:stop] @ v[start:stop], while the `later` columns are fetched */
INLINE void code_dot4(const int8_t *const columns[4], const int8_t *const later[4],
                      const int16_t *v, ptrdiff_t start, ptrdiff_t stop, double out[4])
{
    for (int c = 0; c < 4; c++) {
        int32_t sum = 0;
        for (ptrdiff_t at = start; at < stop; at += CODE_BLOCK) {
            PREFETCH(later[c] + at);
            for (int i = 0; i < CODE_BLOCK / 2; i++)
                sum += (int16_t)columns[c][at + 2 * i] * v[at + i] +
                       (int16_t)columns[c][at + 2 * i + 1] * v[at + CODE_BLOCK / 2 + i];
        }
        out[c] += sum;
    }
}

/* table[code], for the codes of two bits each that begin at the low end of `codes` */
INLINE vec look_up(const double table[4], unsigned codes)
{
    return (vec){table[codes & 3], table[codes >> 2 & 3]};
}

INLINE int count_bits(uint64_t word)
{
    word -= word >> 1 & UINT64_C(0x5555555555555555);
    word = (word & UINT64_C(0x3333333333333333)) + (word >> 2 & UINT64_C(0x3333333333333333));
    word = (word + (word >> 4)) & UINT64_C(0x0f0f0f0f0f0f0f0f);
    return (int)(word * UINT64_C(0x0101010101010101) >> 56);
}

/* One integer holds the sum, as one lane does elsewhere, so a run is a single block. */
#define PACKED_LOAD 4

typedef int16_t Lookup;

INLINE Lookup make_lookup(uint8_t fill) { return fill; }

INLINE void packed_dot4(const uint8_t *const *columns, const uint8_t *const *later,
                        const Lookup *fills, const int16_t *v, ptrdiff_t start, ptrdiff_t stop,
                        double *out)
{
    enum { WORDS = PACKED_BLOCK / 2 };
    const int16_t *block = v + 4 * start;
    for (int c = 0; c < 4; c++) {
        const uint8_t *bytes = columns[c] + start;
        uint16_t words[WORDS];
        int32_t sum = 0;
        PREFETCH(later[c] + start);
        for (int w = 0; w < WORDS; w++)
            words[w] = (uint16_t)(bytes[2 * w] | bytes[2 * w + 1] << 8);
        /* No branch, and nothing wider than a word, so that the compiler can vectorise it. */
        for (int s = 0; s < 8; s++)
            for (int w = 0; w < WORDS; w++) {
                int16_t low = (int16_t)-(words[w] & 1), high = (int16_t)-(words[w] >> 1 & 1);
                int16_t value = (int16_t)((high & PACKED_UNIT) + (low & fills[c]) +
                                          (low & high & (int16_t)(PACKED_UNIT - fills[c])));
                sum += value * block[s * WORDS + w];
                words[w] >>= 2;
            }
        out[c] += sum;
    }
}

typedef struct { float at[8]; } octet;

#define OCTET(name, parameters, value)                                                             \
    INLINE octet name##_octet parameters                                                           \
    {                                                                                              \
        octet out;                                                                                 \
        for (int i = 0; i < 8; i++)                                                                \
            out.at[i] = value;                                                                     \
        return out;                                                                                \
    }

OCTET(splat, (float x), x)
OCTET(load, (const float *from), from[i])
OCTET(add, (octet a, octet b), a.at[i] + b.at[i])
OCTET(sub, (octet a, octet b), a.at[i] - b.at[i])
OCTET(mul, (octet a, octet b), a.at[i] * b.at[i])
OCTET(mul_add, (octet a, octet b, octet c), a.at[i] * b.at[i] + c.at[i])
OCTET(larger, (octet a, octet b), a.at[i] > b.at[i] ? a.at[i] : b.at[i])
OCTET(lesser, (octet a, octet b), a.at[i] < b.at[i] ? a.at[i] : b.at[i])
INLINE float mul_add_single(float a, float b, float c) { return a * b + c; }
INLINE void store_octet(float *to, octet a) { *(octet *)to = a; }
INLINE int is_zero_octet(octet a)
{
    int differs = 0;
    for (int i = 0; i < 8; i++)
        differs |= a.at[i] != 0;
    return !differs;
}

#include "table.h"
