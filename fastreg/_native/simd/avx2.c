/* AVX2 with fused multiply-add. */
#include "simd.h"

#ifdef SIMD_X86
#define LEVEL "avx2"
#define TABLE avx2_kernels
#define KERNEL static __attribute__((target("avx2,fma")))
#define WIDTH 4
#define TILE 3

#include "x86.h"

typedef __m256d vec;

INLINE vec splat(double x) { return _mm256_set1_pd(x); }
INLINE vec load(const double *from) { return _mm256_loadu_pd(from); }
INLINE vec load_first(const double *from, ptrdiff_t count)
{
    __m256i lanes = _mm256_setr_epi64x(0, 1, 2, 3);
    return _mm256_maskload_pd(from, _mm256_cmpgt_epi64(_mm256_set1_epi64x(count), lanes));
}
INLINE vec load_widened(const float *from) { return _mm256_cvtps_pd(_mm_loadu_ps(from)); }
INLINE void store(double *to, vec a) { _mm256_storeu_pd(to, a); }
INLINE vec add(vec a, vec b) { return _mm256_add_pd(a, b); }
INLINE vec sub(vec a, vec b) { return _mm256_sub_pd(a, b); }
INLINE vec mul(vec a, vec b) { return _mm256_mul_pd(a, b); }
INLINE vec mul_add(vec a, vec b, vec c) { return _mm256_fmadd_pd(a, b, c); }
INLINE vec divide(vec a, vec b) { return _mm256_div_pd(a, b); }
INLINE vec larger(vec a, vec b) { return _mm256_max_pd(a, b); }
INLINE vec lesser(vec a, vec b) { return _mm256_min_pd(a, b); }
INLINE vec to_exponent(vec a)
{
    return _mm256_castsi256_pd(_mm256_slli_epi64(_mm256_castpd_si256(a), 52));
}
INLINE vec from_exponent(vec a)
{
    __m256i exponents = _mm256_srli_epi64(_mm256_castpd_si256(a), 52);
    return _mm256_or_pd(_mm256_castsi256_pd(exponents), splat(0x1p52));
}
INLINE vec max_abs(vec most, vec a)
{
    return _mm256_max_pd(most, _mm256_andnot_pd(splat(-0.0), a));
}
INLINE unsigned greater(vec a, vec b)
{
    return _mm256_movemask_pd(_mm256_cmp_pd(a, b, _CMP_GT_OQ));
}
INLINE unsigned differs(vec a, vec b)
{
    return _mm256_movemask_pd(_mm256_cmp_pd(a, b, _CMP_NEQ_UQ));
}
INLINE double total(vec a)
{
    __m128d pair = _mm_add_pd(_mm256_castpd256_pd128(a), _mm256_extractf128_pd(a, 1));
    return _mm_cvtsd_f64(_mm_add_sd(pair, _mm_unpackhi_pd(pair, pair)));
}
INLINE double largest(vec a)
{
    __m128d pair = _mm_max_pd(_mm256_castpd256_pd128(a), _mm256_extractf128_pd(a, 1));
    return _mm_cvtsd_f64(_mm_max_sd(pair, _mm_unpackhi_pd(pair, pair)));
}
INLINE void total4(const vec a[4], double out[4]) { sum_doubles(a, out); }

#define SINGLES 8
typedef __m256 singles;

INLINE singles splat_singles(float x) { return _mm256_set1_ps(x); }
INLINE singles load_singles(const float *from) { return _mm256_loadu_ps(from); }
INLINE void store_singles(float *to, singles a) { _mm256_storeu_ps(to, a); }
INLINE singles mul_add_singles(singles a, singles b, singles c) { return _mm256_fmadd_ps(a, b, c); }
INLINE singles code_mul_add(const int8_t *codes, singles b, singles c)
{
    __m128i bytes = _mm_loadl_epi64((const __m128i *)codes);
    return _mm256_fmadd_ps(_mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(bytes)), b, c);
}
INLINE void total4_singles(const singles a[4], double out[4]) { sum_singles(a, out); }
INLINE vec widen(singles a)
{
    return _mm256_cvtps_pd(_mm_add_ps(_mm256_castps256_ps128(a), _mm256_extractf128_ps(a, 1)));
}

INLINE void store_codes(int8_t *to, const vec a[4])
{
    __m256i pairs[2];
    for (int i = 0; i < 2; i++)
        pairs[i] = _mm256_castps_si256(
            _mm256_shuffle_ps(_mm256_castpd_ps(a[2 * i]), _mm256_castpd_ps(a[2 * i + 1]), 0x88));
    __m256i words = _mm256_packs_epi32(pairs[0], pairs[1]);
    __m256i bytes = _mm256_packs_epi16(words, words);
    _mm_storeu_si128((__m128i *)to, _mm_unpacklo_epi16(_mm256_castsi256_si128(bytes),
                                                       _mm256_extracti128_si256(bytes, 1)));
}

/* For each byte of four codes, where the halves of their doubles lie in a table. */
#define HALVES(code) 2 * ((code) & 3), 2 * ((code) & 3) + 1
#define BYTES_1(b) {HALVES(b), HALVES((b) >> 2), HALVES((b) >> 4), HALVES((b) >> 6)}
#define BYTES_4(b) BYTES_1(b), BYTES_1(b + 1), BYTES_1(b + 2), BYTES_1(b + 3)
#define BYTES_16(b) BYTES_4(b), BYTES_4(b + 4), BYTES_4(b + 8), BYTES_4(b + 12)
#define BYTES_64(b) BYTES_16(b), BYTES_16(b + 16), BYTES_16(b + 32), BYTES_16(b + 48)
static _Alignas(32) const int32_t halves[256][8] = {BYTES_64(0), BYTES_64(64), BYTES_64(128),
                                                    BYTES_64(192)};

INLINE vec look_up(const double table[4], unsigned codes)
{
    __m256i places = _mm256_load_si256((const __m256i *)halves[codes]);
    return _mm256_castps_pd(_mm256_permutevar8x32_ps(_mm256_castpd_ps(load(table)), places));
}

typedef __m256i ivec;
#define WIDE(name) _mm256_##name
#define DWORD_PLACES _mm256_setr_epi32(0, 1, 2, 3, 0, 1, 2, 3)

INLINE __m256i narrow(ivec a) { return a; }
INLINE vec add_halves(ivec a)
{
    return add(_mm256_cvtepi32_pd(_mm256_castsi256_si128(a)),
               _mm256_cvtepi32_pd(_mm256_extracti128_si256(a, 1)));
}

#include "x86_integers.h"
#include "table.h"
#endif
