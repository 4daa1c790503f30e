// What the k-means kernels share: points in their frame, and sums over a block in a fixed order.
#pragma once
#include "common.cuh"
#include "random.cuh"

// A block that does a whole run by itself. Each of its threads may have 128 registers.
constexpr int RUN_THREADS = 512;

// Row-major points (n, d), read as (x - origin) * scale. frame is origin (d) | scale | variance.
template <typename Real>
struct Points {
    const Real* rows;
    const double* weights;
    i64 n;
    int d;
    const double* frame;

    __device__ Real origin(int j) const { return Real(frame[j]); }
    __device__ Real scale() const { return Real(frame[d]); }
    __device__ double variance() const { return frame[d + 1]; }
    __device__ Real at(i64 i, int j) const { return (rows[i * d + j] - origin(j)) * scale(); }
};

// How far along the odds the j-th of `count` draws lies, given its place in the SplitMix64 stream.
__device__ inline double share_of_draw(int j, int count, u64 seed, i64 place) {
    return (j + double(random_word(seed, place) >> 11) * 0x1p-53) / count;
}

// The least of some values and where it is. The lowest place wins a tie.
struct Least {
    double value;
    i64 place;

    __device__ void offer(double other, i64 at) {
        if (other < value || (other == value && at < place)) value = other, place = at;
    }
};

// The whole block calls each function below. Only its first `active` threads hold a value.

template <int SIZE>
__device__ double block_sum(double value, i64 active) {
    __shared__ double of_warp[SIZE / WARP];
    const int warps = (lesser<i64>(active, SIZE) + WARP - 1) / WARP, warp = threadIdx.x / WARP;
    __syncthreads();  // the last sum has been read
    if (warp < warps) {
        value = Team<WARP>().sum(value);
        if (threadIdx.x % WARP == 0) of_warp[warp] = value;
    }
    __syncthreads();
    double sum = 0;
    for (int other = 0; other < warps; ++other) sum += of_warp[other];
    return sum;
}

template <int SIZE>
__device__ Least block_least(Least mine, i64 active) {
    __shared__ Least of_warp[SIZE / WARP];
    const int warps = (lesser<i64>(active, SIZE) + WARP - 1) / WARP, warp = threadIdx.x / WARP;
    __syncthreads();
    if (warp < warps) {
        for (int step = WARP / 2; step > 0; step /= 2) {
            const double value = __shfl_xor_sync(WHOLE_WARP, mine.value, step);
            const i64 place = __shfl_xor_sync(WHOLE_WARP, mine.place, step);
            mine.offer(value, place);
        }
        if (threadIdx.x % WARP == 0) of_warp[warp] = mine;
    }
    __syncthreads();
    for (int other = 0; other < warps; ++other)
        mine.offer(of_warp[other].value, of_warp[other].place);
    return mine;
}

// Calls keep(column, the sum of term(row, column) over the rows), in one thread for each column.
// Adjacent threads read adjacent columns, of as many rows at once as the block has room for.
template <int SIZE, typename Term, typename Keep>
__device__ void block_column_sums(i64 rows, int width, Term term, Keep keep) {
    __shared__ double of_thread[SIZE];
    const int span = lesser(width, SIZE), lanes = SIZE / span, lane = threadIdx.x / span;
    for (int lowest = 0; lowest < width; lowest += span) {
        const int column = lowest + threadIdx.x % span;
        double sum = 0;
        if (lane < lanes && column < width) {
#pragma unroll 8
            for (i64 row = lane; row < rows; row += lanes) sum += term(row, column);
        }
        __syncthreads();
        of_thread[threadIdx.x] = sum;
        __syncthreads();
        if (lane > 0 || column >= width) continue;
        for (int other = 1; other < lanes; ++other) sum += of_thread[other * span + threadIdx.x];
        keep(column, sum);
    }
}

// Writes the new centre of an empty cluster: of the points first, first + step, ..., the one that
// adds most to the inertia. Returns this thread's part of the squared distance that it moves.
template <int SIZE, typename Real>
__device__ double restart_cluster(const Points<Real>& points, const int* labels,
                                  const double* centres, int cluster, int first, int step,
                                  double negligible, double* means) {
    const int d = points.d;
    Least worst = {0, -1};
    for (i64 i = first + i64(threadIdx.x) * step; i < points.n; i += i64(SIZE) * step) {
        Real distance = 0;
        for (int j = 0; j < d; ++j) {
            const Real gap = points.at(i, j) - Real(centres[i64(labels[i]) * d + j]);
            distance = fma(gap, gap, distance);
        }
        if (distance > negligible) worst.offer(-points.weights[i] * distance, i);
    }
    worst = block_least<SIZE>(worst, points.n);

    double shift = 0;
    for (int j = threadIdx.x; j < d; j += SIZE) {
        const double old = centres[i64(cluster) * d + j];
        const double moved = worst.place < 0 ? Real(old) : points.at(worst.place, j);
        means[i64(cluster) * d + j] = moved;
        shift += (moved - old) * (moved - old);
    }
    return shift;
}
