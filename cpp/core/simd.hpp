// Vectors as wide as the instruction set allows, on the vector extensions of GCC and Clang.
// Arithmetic, comparisons and ?: work lane by lane. This file adds what those lack.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#if defined(__SSE2__)
#include <immintrin.h>
#endif

namespace cardiobayes::simd {

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX2__)
constexpr int kLanes = 8;
#elif defined(CARDIOBAYES_SANITIZE)
// Sanitizers do not see inside intrinsics, so they get plain code with the widest level's layout.
constexpr int kLanes = 16;
#else
constexpr int kLanes = 4;
#endif

using Floats = float __attribute__((vector_size(4 * kLanes)));
using Ints = std::int32_t __attribute__((vector_size(4 * kLanes)));
using Doubles = double __attribute__((vector_size(4 * kLanes)));
constexpr int kDoubleLanes = kLanes / 2;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

inline Floats all(float x) { return x - Floats{}; }
inline Floats min(Floats a, Floats b) { return a < b ? a : b; }  // b if either is NaN
inline Floats max(Floats a, Floats b) { return a > b ? a : b; }
inline Floats abs(Floats x) { return Floats(Ints(x) & 0x7FFFFFFF); }

inline float sum(Floats v) {
  float total = 0;
  for (int i = 0; i < kLanes; ++i) total += v[i];
  return total;
}

inline Ints lane_numbers() {
  Ints lanes{};
  for (int i = 0; i < kLanes; ++i) lanes[i] = i;
  return lanes;
}

template <class Vector>
Vector load(const void* from) {
  Vector v;
  std::memcpy(&v, from, sizeof v);
  return v;
}

template <class Vector>
void store(void* to, Vector v) {
  std::memcpy(to, &v, sizeof v);
}

// To about one unit in the last place, for x >= 0. The divider is slow at 512 bits, so there this
// and `reciprocal` take one Newton step from the hardware's 14-bit estimate.
inline Floats sqrt(Floats x) {
#if defined(__AVX512F__)
  const Floats y = _mm512_rsqrt14_ps(x + 1e-36f), root = x * y;
  return root + (x - root * root) * (0.5f * y);
#elif defined(__AVX2__)
  return _mm256_sqrt_ps(x);
#else
  for (int i = 0; i < kLanes; ++i) x[i] = std::sqrt(x[i]);
  return x;
#endif
}

// Infinite or NaN at zero.
inline Floats reciprocal(Floats x) {
#if defined(__AVX512F__)
  const Floats y = _mm512_rcp14_ps(x);
  return y + y * (1.0f - x * y);
#else
  return 1.0f / x;
#endif
}

// The vector whose lane i is value(i).
template <class Vector>
[[gnu::always_inline]] inline Vector by_lane(auto value) {
  return [&]<int... i>(std::integer_sequence<int, i...>) {
    return Vector{value(i)...};
  }(std::make_integer_sequence<int, kLanes>());
}

inline Floats gather(const float* table, Ints at) {
#if defined(__AVX512F__)
  return _mm512_i32gather_ps(__m512i(at), table, 4);
#elif defined(__AVX2__)
  return _mm256_i32gather_ps(table, __m256i(at), 4);
#else
  return by_lane<Floats>([=](int i) { return table[at[i]]; });
#endif
}

inline Ints gather(const std::int32_t* table, Ints at) {
#if defined(__AVX512F__)
  return Ints(_mm512_i32gather_epi32(__m512i(at), table, 4));
#elif defined(__AVX2__)
  return Ints(_mm256_i32gather_epi32(table, __m256i(at), 4));
#else
  return by_lane<Ints>([=](int i) { return table[at[i]]; });
#endif
}

// |table[at]| - origin, subtracted in double precision, and the entries' own signs.
struct Relative {
  Floats value;
  Ints sign;  // negative where the entry's sign bit is set
};

// `origin` is one time, or an array with one for each lane.
template <class Origin>
Relative gather_relative(const double* table, Ints at, const Origin& origin) {
  Relative out;
#if defined(__AVX2__)
  const auto half_of_origin = [&](int half) {
    if constexpr (std::is_array_v<Origin>) {
      return load<Doubles>(origin + half * kDoubleLanes);
    } else {
      return origin - Doubles{};
    }
  };
#endif
#if defined(__AVX512F__)
  const __m512d low = _mm512_i32gather_pd(_mm512_castsi512_si256(__m512i(at)), table, 8);
  const __m512d high = _mm512_i32gather_pd(_mm512_extracti64x4_epi64(__m512i(at), 1), table, 8);
  out.value = _mm512_insertf32x8(
      _mm512_castps256_ps512(_mm512_cvtpd_ps(_mm512_abs_pd(low) - half_of_origin(0))),
      _mm512_cvtpd_ps(_mm512_abs_pd(high) - half_of_origin(1)), 1);
  out.sign =
      Ints(_mm512_permutex2var_epi32(__m512i(low), __m512i(2 * lane_numbers() + 1), __m512i(high)));
#elif defined(__AVX2__)
  const __m256d low = _mm256_i32gather_pd(table, _mm256_castsi256_si128(__m256i(at)), 8);
  const __m256d high = _mm256_i32gather_pd(table, _mm256_extracti128_si256(__m256i(at), 1), 8);
  const __m256d sign_bit = _mm256_set1_pd(-0.0);
  out.value = _mm256_set_m128(_mm256_cvtpd_ps(_mm256_andnot_pd(sign_bit, high) - half_of_origin(1)),
                              _mm256_cvtpd_ps(_mm256_andnot_pd(sign_bit, low) - half_of_origin(0)));
  const __m256 upper_halves = _mm256_shuffle_ps(__m256(low), __m256(high), 0xDD);
  out.sign = Ints(_mm256_permute4x64_epi64(__m256i(upper_halves), 0xD8));
#else
  for (int i = 0; i < kLanes; ++i) {
    if constexpr (std::is_array_v<Origin>) {
      out.value[i] = float(std::abs(table[at[i]]) - origin[i]);
    } else {
      out.value[i] = float(std::abs(table[at[i]]) - origin);
    }
    out.sign[i] = -std::int32_t(std::signbit(table[at[i]]));
  }
#endif
  return out;
}

// A bit for each lane in which a < b.
inline unsigned less(Floats a, Floats b) {
#if defined(__AVX512F__)
  return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ);
#elif defined(__AVX2__)
  return _mm256_movemask_ps(Floats(a < b));
#else
  unsigned bits = 0;
  for (int i = 0; i < kLanes; ++i) bits |= unsigned(a[i] < b[i]) << i;
  return bits;
#endif
}

inline unsigned less(Ints a, Ints b) {
#if defined(__AVX512F__)
  return _mm512_cmplt_epi32_mask(__m512i(a), __m512i(b));
#else
  return less(a < b ? all(0) : all(1), all(1));
#endif
}

// A bit for each lane that is negative, as those of a true comparison are.
inline unsigned signs(Ints x) {
#if defined(__AVX512F__)
  return _mm512_movepi32_mask(__m512i(x));
#elif defined(__AVX2__)
  return _mm256_movemask_ps(__m256(x));
#elif defined(__SSE2__) && !defined(CARDIOBAYES_SANITIZE)
  return _mm_movemask_ps(__m128(x));
#else
  return less(x, Ints{});
#endif
}

// Lane i is v[from[i] % kLanes]: the higher bits of `from` are ignored.
inline Floats permute(Floats v, Ints from) {
#if defined(__AVX512F__)
  return _mm512_permutexvar_ps(__m512i(from), v);
#elif defined(__AVX2__)
  return _mm256_permutevar8x32_ps(v, __m256i(from));
#else
  return by_lane<Floats>([=](int i) { return v[from[i] & (kLanes - 1)]; });
#endif
}

// The first lane that holds the least value. NaNs are passed over; not all may be NaN.
inline int least_lane(Floats v) {
  v = min(v, all(kInfinity));
#if defined(__AVX512F__)
  const float least = _mm512_reduce_min_ps(v);
#else
  float least = v[0];
  for (int i = 1; i < kLanes; ++i) least = v[i] < least ? v[i] : least;
#endif
  return std::countr_one(less(all(least), v));
}

// Writes the chosen lanes one after another. There must be room for a whole vector.
template <class Vector, class Element>
void store_chosen(Element* to, Vector v, unsigned chosen) {
#if defined(__AVX512F__)
  store(to, _mm512_maskz_compress_epi32(__mmask16(chosen), __m512i(v)));
#elif defined(__AVX2__)
  const std::uint64_t bytes = _pdep_u64(chosen, 0x0101010101010101) * 0xFF;
  const __m256i order =
      _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(_pext_u64(0x0706050403020100, bytes)));
  store(to, _mm256_permutevar8x32_epi32(__m256i(v), order));
#else
  for (int i = 0; i < kLanes; ++i) *to = v[i], to += chosen >> i & 1;
#endif
}

}  // namespace cardiobayes::simd
