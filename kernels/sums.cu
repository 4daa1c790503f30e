// Sums of arbitrary numbers in float64, each in a fixed order, with no atomics.
//
// Bytes: the input once, and a row of partial sums a block.
#include "rows.cuh"

// A team owns a segment (rows.cuh) of the values, which are taken in `order` if there is one.
template <typename Offset>
__global__ void __launch_bounds__(THREADS)
segment_sums(const Offset* offsets, int rows, const double* values, NULLABLE const i64* order,
             double* sums) {
    sum_each_row(offsets, rows, sums, [&](int, i64 at) { return values[order ? order[at] : at]; });
}

// Where each label up to `count` starts among the labels, which `order` sorts. A thread owns one.
__global__ void __launch_bounds__(THREADS)
find_groups(const int* labels, const i64* order, i64 length, int count, i64* offsets) {
    const i64 label = thread_in_grid();
    if (label > count) return;
    i64 low = 0, high = length;
    while (low < high) {
        const i64 middle = (low + high) / 2;
        if (labels[order[middle]] < label) low = middle + 1;
        else high = middle;
    }
    offsets[label] = low;
}

// sums[slab] = factors^T table over the slab's rows, for a row-major table. No factors means ones.
//
// A block owns `span` columns (blockIdx.x) of one slab (blockIdx.y), and reads THREADS / span
// adjacent rows at a time. A thread owns one column of every such read.
template <typename Real>
__global__ void __launch_bounds__(THREADS)
column_sums(const Real* __restrict__ table, NULLABLE const Real* __restrict__ factors, i64 rows,
            i64 width, int span, double* __restrict__ sums) {
    __shared__ double of_thread[THREADS];
    const int lanes = THREADS / span, lane = threadIdx.x / span;
    const i64 column = i64(blockIdx.x) * span + threadIdx.x % span;

    double sum = 0;
    if (lane < lanes && column < width) {
        const int stride = gridDim.y * lanes;
#pragma unroll 8
        for (i64 row = blockIdx.y * lanes + lane; row < rows; row += stride)
            sum += double(table[row * width + column] * (factors ? factors[row] : Real(1)));
    }
    of_thread[threadIdx.x] = sum;
    __syncthreads();
    if (lane > 0 || column >= width) return;
    for (int other = 1; other < lanes; ++other) sum += of_thread[other * span + threadIdx.x];
    sums[blockIdx.y * width + column] = sum;
}

// Every warp keeps this many sums: 32 KB a block.
constexpr int BLOCK_GROUPS = 512;

// sums[slab][label] = the sum of the slab's values that carry the label.
//
// A block owns BLOCK_GROUPS labels (blockIdx.y) of one slab (blockIdx.x). A warp reads 32 values
// at a time, and the first lane with each label adds all of that label's values, in lane order.
__global__ void __launch_bounds__(THREADS)
group_sums(const int* __restrict__ labels, const double* __restrict__ values, i64 length,
           int count, double* __restrict__ sums) {
    __shared__ double of_warp[THREADS / WARP][BLOCK_GROUPS];
    const int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
    const int lowest = blockIdx.y * BLOCK_GROUPS, groups = lesser(BLOCK_GROUPS, count - lowest);
    for (int group = lane; group < groups; group += WARP) of_warp[warp][group] = 0;

    for (i64 first = thread_in_grid() - lane; first < length; first += gridDim.x * THREADS) {
        const int group = first + lane < length ? labels[first + lane] - lowest : -1;
        unsigned peers = __match_any_sync(WHOLE_WARP, group);
        __syncwarp(WHOLE_WARP);  // another lane may have written this sum last
        if (group < 0 || group >= groups || lane != __ffs(peers) - 1) continue;
        double sum = 0;
        for (; peers; peers &= peers - 1) sum += values[first + __ffs(peers) - 1];
        of_warp[warp][group] += sum;
    }
    __syncthreads();

    for (int group = threadIdx.x; group < groups; group += THREADS) {
        double sum = 0;
        for (int other = 0; other < THREADS / WARP; ++other) sum += of_warp[other][group];
        sums[i64(blockIdx.x) * count + lowest + group] = sum;
    }
}
