// Uniform numbers from SplitMix64, whose i-th word needs none of the words before it.
//
// A thread owns one number.
// Bytes: one write of the output.
#include "common.cuh"

template <typename Real>
__global__ void __launch_bounds__(THREADS) uniform(u64 seed, i64 count, Real* numbers) {
    constexpr int bits = sizeof(Real) == 4 ? 24 : 53;
    const i64 i = thread_in_grid();
    if (i >= count) return;
    u64 word = seed + u64(i + 1) * 0x9E3779B97F4A7C15ull;
    word = (word ^ (word >> 30)) * 0xBF58476D1CE4E5B9ull;
    word = (word ^ (word >> 27)) * 0x94D049BB133111EBull;
    word ^= word >> 31;
    numbers[i] = Real(word >> (64 - bits)) * (Real(1) / Real(1ull << bits));
}
