// Uniform numbers from SplitMix64.
//
// A thread owns one number.
// Bytes: one write of the output.
#include "random.cuh"

template <typename Real>
__global__ void __launch_bounds__(THREADS) uniform(u64 seed, i64 count, Real* numbers) {
    constexpr int bits = sizeof(Real) == 4 ? 24 : 53;
    const i64 i = thread_in_grid();
    if (i >= count) return;
    numbers[i] = Real(random_word(seed, i) >> (64 - bits)) * (Real(1) / Real(1ull << bits));
}
