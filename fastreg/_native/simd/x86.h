/* The 256-bit steps that the AVX2 and AVX-512 levels share. */
#include <immintrin.h>
#include <string.h>

#define INLINE KERNEL inline __attribute__((always_inline))

/* out[i] = a[i].sum() */
INLINE void sum_doubles(const __m256d a[4], double out[4])
{
    __m256d low = _mm256_hadd_pd(a[0], a[1]), high = _mm256_hadd_pd(a[2], a[3]);
    _mm256_storeu_pd(out, _mm256_add_pd(_mm256_blend_pd(low, high, 0xc),
                                        _mm256_permute2f128_pd(low, high, 0x21)));
}

/* out[i] = a[i].sum() */
INLINE void sum_singles(const __m256 a[4], double out[4])
{
    __m256 sums = _mm256_hadd_ps(_mm256_hadd_ps(a[0], a[1]), _mm256_hadd_ps(a[2], a[3]));
    __m128 halves = _mm_add_ps(_mm256_castps256_ps128(sums), _mm256_extractf128_ps(sums, 1));
    _mm256_storeu_pd(out, _mm256_cvtps_pd(halves));
}

typedef __m256d quad;

INLINE quad splat_quad(double x) { return _mm256_set1_pd(x); }
INLINE quad load_quad(const double *from) { return _mm256_loadu_pd(from); }
INLINE quad add_quad(quad a, quad b) { return _mm256_add_pd(a, b); }
INLINE quad mask_quad(quad a, const int64_t masks[4])
{
    return _mm256_and_pd(a, _mm256_castsi256_pd(_mm256_loadu_si256((const __m256i *)masks)));
}
INLINE quad mul_quad(quad a, quad b) { return _mm256_mul_pd(a, b); }
INLINE quad mul_add_quad(quad a, quad b, quad c) { return _mm256_fmadd_pd(a, b, c); }
INLINE quad gather_quad(const double *v, const int at[4])
{
    return _mm256_setr_pd(v[at[0]], v[at[1]], v[at[2]], v[at[3]]);
}
INLINE double lane(quad a, int i) { return a[i]; }
INLINE void store_quad(double *to, quad a) { _mm256_storeu_pd(to, a); }
INLINE void transpose(quad a[4])
{
    quad evens[2], odds[2];
    for (int i = 0; i < 2; i++) {
        evens[i] = _mm256_unpacklo_pd(a[2 * i], a[2 * i + 1]);
        odds[i] = _mm256_unpackhi_pd(a[2 * i], a[2 * i + 1]);
    }
    a[0] = _mm256_permute2f128_pd(evens[0], evens[1], 0x20);
    a[1] = _mm256_permute2f128_pd(odds[0], odds[1], 0x20);
    a[2] = _mm256_permute2f128_pd(evens[0], evens[1], 0x31);
    a[3] = _mm256_permute2f128_pd(odds[0], odds[1], 0x31);
}

typedef __m256 octet;

INLINE float mul_add_single(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
INLINE octet splat_octet(float x) { return _mm256_set1_ps(x); }
INLINE octet load_octet(const float *from) { return _mm256_loadu_ps(from); }
INLINE void store_octet(float *to, octet a) { _mm256_storeu_ps(to, a); }
INLINE octet add_octet(octet a, octet b) { return _mm256_add_ps(a, b); }
INLINE octet sub_octet(octet a, octet b) { return _mm256_sub_ps(a, b); }
INLINE octet mul_octet(octet a, octet b) { return _mm256_mul_ps(a, b); }
INLINE octet mul_add_octet(octet a, octet b, octet c) { return _mm256_fmadd_ps(a, b, c); }
INLINE octet larger_octet(octet a, octet b) { return _mm256_max_ps(a, b); }
INLINE octet lesser_octet(octet a, octet b) { return _mm256_min_ps(a, b); }
INLINE int is_zero_octet(octet a)
{
    return !_mm256_movemask_ps(_mm256_cmp_ps(a, splat_octet(0), _CMP_NEQ_UQ));
}
