// A step of single-vector Lanczos, whose scalars never leave the GPU.
//
// The vectors are kept as u = beta q, since the length beta is known only a launch later. A thread
// owns every number that its place in the grid comes to. Bytes: each vector once a kernel.
#include "common.cuh"

// The sums over the block of two numbers a thread. One call a kernel.
__device__ inline void sum_pair(double& first, double& second) {
    __shared__ double of_thread[2][THREADS], totals[2];
    of_thread[0][threadIdx.x] = first, of_thread[1][threadIdx.x] = second;
    __syncthreads();
    if (threadIdx.x < 2) {
        double total = 0;
        for (int other = 0; other < THREADS; ++other) total += of_thread[threadIdx.x][other];
        totals[threadIdx.x] = total;
    }
    __syncthreads();
    first = totals[0], second = totals[1];
}

// partial[block] = its share of (u.u, u.image).
template <typename Real>
__global__ void __launch_bounds__(THREADS)
lanczos_dots(const Real* __restrict__ u, const Real* __restrict__ image, i64 length,
             double* __restrict__ partial) {
    double square = 0, dot = 0;
    for (i64 at = thread_in_grid(); at < length; at += gridDim.x * THREADS)
        square += double(u[at]) * u[at], dot += double(u[at]) * image[at];
    sum_pair(square, dot);
    if (threadIdx.x == 0) partial[2 * blockIdx.x] = square, partial[2 * blockIdx.x + 1] = dot;
}

// scalars[step] = (alpha, the length of u), and next = M q - alpha q - beta q_previous.
// The grid is that of `lanczos_dots`.
template <typename Real>
__global__ void __launch_bounds__(THREADS)
lanczos_step(const Real* __restrict__ u, const Real* __restrict__ image, i64 length,
             const double* __restrict__ partial, NULLABLE const Real* __restrict__ previous,
             int step, double* scalars, Real* __restrict__ next) {
    double square = 0, dot = 0;
    for (int block = threadIdx.x; block < gridDim.x; block += THREADS)
        square += partial[2 * block], dot += partial[2 * block + 1];
    sum_pair(square, dot);
    const double beta = sqrt(square), before = previous ? scalars[2 * step - 1] : 0;
    const double alpha = square > 0 ? dot / square : 0, inverse = square > 0 ? 1 / beta : 0;
    const double carry = before > 0 ? beta / before : 0;
    for (i64 at = thread_in_grid(); at < length; at += gridDim.x * THREADS) {
        const double earlier = previous ? previous[at] : 0;
        next[at] = Real((image[at] - alpha * u[at]) * inverse - carry * earlier);
    }
    if (thread_in_grid() == 0) scalars[2 * step] = alpha, scalars[2 * step + 1] = beta;
}
