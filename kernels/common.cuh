// What every kernel shares. Bare NVRTC has no standard headers, so nothing is included.
//
// The launcher reads each kernel's signature, and each `constexpr int NAME = digits;`, from these
// files. They are compiled with --fmad=false: a product is fused only where fma() says so.
#pragma once

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700
#error "gpumod needs a GPU of compute capability 7.0 or later"
#endif

using i64 = long long;
using u64 = unsigned long long;

// Marks a pointer for which the launcher accepts None.
#define NULLABLE

constexpr int WARP = 32;
constexpr int THREADS = 256;
constexpr unsigned WHOLE_WARP = 0xffffffffu;

__device__ inline i64 thread_in_grid() { return i64(blockIdx.x) * blockDim.x + threadIdx.x; }

__device__ inline double infinity() { return __longlong_as_double(0x7ff0000000000000ll); }

template <typename T>
__device__ T lesser(T a, T b) { return b < a ? b : a; }

template <typename T>
__device__ T greater(T a, T b) { return b > a ? b : a; }

// Adjacent numbers that move in one load or store.
template <typename Real, int COUNT>
struct alignas(COUNT * sizeof(Real)) Pack {
    static constexpr int size = COUNT;
    Real at[COUNT];
};

// LANES adjacent threads that work together: part of a warp, or the whole block. All of them must
// make each call. A reduction runs in a fixed order and gives every lane the same bits.
template <int LANES>
struct Team {
    static constexpr int size = LANES;
    static constexpr bool is_block = LANES > WARP;

    __device__ int lane() const { return threadIdx.x % LANES; }

    __device__ unsigned mask() const {
        if constexpr (LANES >= WARP) return WHOLE_WARP;
        else return ((1u << LANES) - 1) << (threadIdx.x % WARP - lane());
    }

    __device__ void sync() const {
        if constexpr (is_block) __syncthreads();
        else __syncwarp(mask());
    }

    template <typename T, typename Combine>
    __device__ T reduce(T value, Combine combine) const {
#pragma unroll
        for (int step = (is_block ? WARP : LANES) / 2; step > 0; step /= 2)
            value = combine(value, __shfl_xor_sync(mask(), value, step));
        if constexpr (is_block) {
            __shared__ T of_warp[LANES / WARP];
            __syncthreads();  // the last reduction has been read
            if (threadIdx.x % WARP == 0) of_warp[threadIdx.x / WARP] = value;
            __syncthreads();
            value = of_warp[0];
            for (int warp = 1; warp < LANES / WARP; ++warp) value = combine(value, of_warp[warp]);
        }
        return value;
    }

    template <typename T>
    __device__ T sum(T value) const { return reduce(value, [](T a, T b) { return a + b; }); }

    template <typename T>
    __device__ T least(T value) const {
        return reduce(value, [](T a, T b) { return lesser(a, b); });
    }

    template <typename T>
    __device__ T most(T value) const {
        return reduce(value, [](T a, T b) { return greater(a, b); });
    }
};
