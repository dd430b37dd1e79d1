/* AVX-512 with the byte, word and quadword instructions that every such server CPU has. */
#include "simd.h"

#ifdef SIMD_X86
#define LEVEL "avx512"
#define TABLE avx512_kernels
#define KERNEL static __attribute__((target("avx2,fma,avx512f,avx512bw,avx512dq,avx512vl")))
#define WIDTH 8
#define TILE 6

#include "x86.h"

typedef __m512d vec;

INLINE vec splat(double x) { return _mm512_set1_pd(x); }
INLINE vec load(const double *from) { return _mm512_loadu_pd(from); }
INLINE vec load_first(const double *from, ptrdiff_t count)
{
    return _mm512_maskz_loadu_pd((__mmask8)((1u << count) - 1), from);
}
INLINE vec load_widened(const float *from) { return _mm512_cvtps_pd(_mm256_loadu_ps(from)); }
INLINE void store(double *to, vec a) { _mm512_storeu_pd(to, a); }
INLINE vec add(vec a, vec b) { return _mm512_add_pd(a, b); }
INLINE vec sub(vec a, vec b) { return _mm512_sub_pd(a, b); }
INLINE vec mul(vec a, vec b) { return _mm512_mul_pd(a, b); }
INLINE vec mul_add(vec a, vec b, vec c) { return _mm512_fmadd_pd(a, b, c); }
INLINE vec divide(vec a, vec b) { return _mm512_div_pd(a, b); }
INLINE vec larger(vec a, vec b) { return _mm512_max_pd(a, b); }
INLINE vec lesser(vec a, vec b) { return _mm512_min_pd(a, b); }
INLINE vec to_exponent(vec a)
{
    return _mm512_castsi512_pd(_mm512_slli_epi64(_mm512_castpd_si512(a), 52));
}
INLINE vec from_exponent(vec a)
{
    __m512i exponents = _mm512_srli_epi64(_mm512_castpd_si512(a), 52);
    return _mm512_or_pd(_mm512_castsi512_pd(exponents), splat(0x1p52));
}
INLINE vec max_abs(vec most, vec a) { return _mm512_max_pd(most, _mm512_abs_pd(a)); }
INLINE unsigned greater(vec a, vec b) { return _mm512_cmp_pd_mask(a, b, _CMP_GT_OQ); }
INLINE unsigned differs(vec a, vec b) { return _mm512_cmp_pd_mask(a, b, _CMP_NEQ_UQ); }
INLINE double total(vec a) { return _mm512_reduce_add_pd(a); }
INLINE double largest(vec a) { return _mm512_reduce_max_pd(a); }
INLINE void total4(const vec a[4], double out[4])
{
    __m256d halves[4];
    for (int i = 0; i < 4; i++)
        halves[i] = _mm256_add_pd(_mm512_castpd512_pd256(a[i]), _mm512_extractf64x4_pd(a[i], 1));
    sum_doubles(halves, out);
}

#define SINGLES 16
typedef __m512 singles;

INLINE singles splat_singles(float x) { return _mm512_set1_ps(x); }
INLINE singles load_singles(const float *from) { return _mm512_loadu_ps(from); }
INLINE void store_singles(float *to, singles a) { _mm512_storeu_ps(to, a); }
INLINE singles mul_add_singles(singles a, singles b, singles c) { return _mm512_fmadd_ps(a, b, c); }
INLINE singles code_mul_add(const int8_t *codes, singles b, singles c)
{
    __m128i bytes = _mm_loadu_si128((const __m128i *)codes);
    return _mm512_fmadd_ps(_mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(bytes)), b, c);
}
INLINE void total4_singles(const singles a[4], double out[4])
{
    __m256 halves[4];
    for (int i = 0; i < 4; i++)
        halves[i] = _mm256_add_ps(_mm512_castps512_ps256(a[i]), _mm512_extractf32x8_ps(a[i], 1));
    sum_singles(halves, out);
}
INLINE vec widen(singles a)
{
    return _mm512_cvtps_pd(_mm256_add_ps(_mm512_castps512_ps256(a), _mm512_extractf32x8_ps(a, 1)));
}

INLINE void store_codes(int8_t *to, const vec a[2])
{
    __m512i lows = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
    lows = _mm512_permutex2var_epi32(_mm512_castpd_si512(a[0]), lows, _mm512_castpd_si512(a[1]));
    _mm_storeu_si128((__m128i *)to, _mm512_cvtepi32_epi8(lows));
}

INLINE vec look_up(const double table[4], unsigned codes)
{
    __m512i places = _mm512_srlv_epi64(_mm512_set1_epi16((short)codes),
                                       _mm512_setr_epi64(0, 2, 4, 6, 8, 10, 12, 14));
    return _mm512_permutexvar_pd(places, _mm512_broadcast_f64x4(_mm256_loadu_pd(table)));
}

typedef __m512i ivec;
#define WIDE(name) _mm512_##name
#define DWORD_PLACES _mm512_set4_epi32(3, 2, 1, 0)

INLINE __m256i narrow(ivec a)
{
    return _mm256_add_epi32(_mm512_castsi512_si256(a), _mm512_extracti64x4_epi64(a, 1));
}
INLINE vec add_halves(ivec a)
{
    return add(_mm512_cvtepi32_pd(_mm512_castsi512_si256(a)),
               _mm512_cvtepi32_pd(_mm512_extracti64x4_epi64(a, 1)));
}

#include "x86_integers.h"
#include "table.h"
#endif
