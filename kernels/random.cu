// Uniform numbers from SplitMix64.
//
// A thread owns one number.
// Bytes: one write of the output.
#include "random.cuh"

template <typename Real>
__device__ Real uniform_at(u64 seed, i64 i) {
    constexpr int bits = sizeof(Real) == 4 ? 24 : 53;
    return Real(random_word(seed, i) >> (64 - bits)) * (Real(1) / Real(1ull << bits));
}

template <typename Real>
__global__ void __launch_bounds__(THREADS) uniform(u64 seed, i64 count, Real* numbers) {
    const i64 i = thread_in_grid();
    if (i < count) numbers[i] = uniform_at<Real>(seed, i);
}

template <typename Real>
__global__ void __launch_bounds__(THREADS)
random_block(u64 seed, i64 count, Real scale, Real* numbers) {
    const i64 i = thread_in_grid();
    if (i < count) numbers[i] = (uniform_at<Real>(seed, i) - Real(0.5)) * scale;
}
