// Dense work on tall row-major blocks. Sums run in a fixed order, and never in TF32.
//
// Bytes: a Gram matrix reads each block once for each TILE columns of the other. The rest read and
// write each number once.
#include "common.cuh"

// A thread owns PATCH x PATCH numbers of a result, in registers.
constexpr int PATCH = 4;

// A block owns at most TILE x TILE numbers of a Gram matrix.
constexpr int TILE = 64;
constexpr int STAGED = THREADS * PATCH * PATCH;
static_assert(TILE * TILE == STAGED);

// partial[slab] = left^T right over the slab's rows, where left(row, i) and right(row, j) give the
// numbers. Terms are added as Sum within a stage of rows, and then in float64.
//
// The grid is (slabs, tiles down, tiles across). A small tile needs few threads, so they form
// groups, which share each stage's rows. If `symmetric`, tiles below the diagonal are left zero.
template <typename Sum, typename Left, typename Right>
__device__ void gram_tile(Left left, int height, Right right, int width, i64 rows, bool symmetric,
                          double* __restrict__ partial) {
    __shared__ double shared[STAGED];
    Sum* const staged = reinterpret_cast<Sum*>(shared);
    const int top = blockIdx.y * TILE, side = blockIdx.z * TILE;
    const int tall = lesser(TILE, height - top), wide = lesser(TILE, width - side);
    const int down = (tall + PATCH - 1) / PATCH, across = (wide + PATCH - 1) / PATCH;
    const int patches = down * across, groups = THREADS / patches, group = threadIdx.x / patches;
    const int i = threadIdx.x % patches / across, j = threadIdx.x % across;
    const int pitch = (down + across) * PATCH, stage = STAGED / pitch;
    const int loaders = THREADS / pitch, loader = threadIdx.x / pitch, column = threadIdx.x % pitch;
    if (symmetric && side < top) rows = 0;

    double total[PATCH][PATCH] = {};
    for (i64 first = i64(blockIdx.x) * stage; first < rows; first += i64(gridDim.x) * stage) {
        const int count = lesser<i64>(stage, rows - first), other = column - down * PATCH;
        // Columns past the end copy the last, and their sums are never written.
        if (loader < loaders)
#pragma unroll 4
            for (int row = loader; row < count; row += loaders)
                staged[row * pitch + column] =
                    other < 0 ? left(first + row, top + lesser(column, tall - 1))
                              : right(first + row, side + lesser(other, wide - 1));
        __syncthreads();
        Sum sum[PATCH][PATCH] = {};
        if (group < groups)
            for (int row = group; row < count; row += groups) {
                // A patch's columns are interleaved with its neighbours': no bank conflict.
                Sum x[PATCH], y[PATCH];
#pragma unroll
                for (int a = 0; a < PATCH; ++a) {
                    x[a] = staged[row * pitch + a * down + i];
                    y[a] = staged[row * pitch + down * PATCH + a * across + j];
                }
#pragma unroll
                for (int a = 0; a < PATCH; ++a)
#pragma unroll
                    for (int b = 0; b < PATCH; ++b) sum[a][b] = fma(x[a], y[b], sum[a][b]);
            }
#pragma unroll
        for (int a = 0; a < PATCH; ++a)
#pragma unroll
            for (int b = 0; b < PATCH; ++b) total[a][b] += sum[a][b];
        __syncthreads();
    }

#pragma unroll
    for (int a = 0; a < PATCH; ++a)
#pragma unroll
        for (int b = 0; b < PATCH; ++b)
            shared[(a * PATCH + b) * THREADS + threadIdx.x] = total[a][b];
    __syncthreads();
    for (int number = threadIdx.x; number < tall * wide; number += THREADS) {
        const int y = number / wide, x = number % wide;
        const int at = (y / down * PATCH + x / across) * THREADS + y % down * across + x % across;
        double sum = 0;
        for (int other = 0; other < groups; ++other) sum += shared[at + other * patches];
        partial[(i64(blockIdx.x) * height + top + y) * width + side + x] = sum;
    }
}

template <typename Real>
__global__ void __launch_bounds__(THREADS)
gram(const Real* left, int height, const Real* right, int width, i64 rows, bool symmetric,
     double* partial) {
    gram_tile<Real>([=](i64 row, int i) { return left[row * height + i]; }, height,
                    [=](i64 row, int j) { return right[row * width + j]; }, width, rows, symmetric,
                    partial);
}

// The upper tiles of the Gram matrix of [first second], all in float64.
template <typename Real>
__global__ void __launch_bounds__(THREADS)
joint_gram(const Real* first, int split, NULLABLE const Real* second, int width, i64 rows,
           double* partial) {
    const auto joined = [=](i64 row, int i) {
        return i < split ? first[row * split + i] : second[row * (width - split) + i - split];
    };
    gram_tile<double>(joined, width, joined, width, rows, true, partial);
}

// result = block coefficients + plus. A thread owns PATCH adjacent rows, and PATCH columns that
// are interleaved with its neighbours', so that a warp's loads are coalesced or broadcast.
template <typename Real>
__global__ void __launch_bounds__(THREADS)
rotate(const Real* __restrict__ block, i64 rows, int depth, const Real* __restrict__ coefficients,
       int width, NULLABLE const Real* __restrict__ plus, Real* __restrict__ result) {
    const int across = (width + PATCH - 1) / PATCH, j = thread_in_grid() % across;
    const i64 first = thread_in_grid() / across * PATCH;
    if (first >= rows) return;

    Real sum[PATCH][PATCH] = {};
    for (int k = 0; k < depth; ++k) {
        Real x[PATCH], y[PATCH];
#pragma unroll
        for (int a = 0; a < PATCH; ++a) {
            x[a] = block[lesser(first + a, rows - 1) * depth + k];
            y[a] = coefficients[i64(k) * width + lesser(a * across + j, width - 1)];
        }
#pragma unroll
        for (int a = 0; a < PATCH; ++a)
#pragma unroll
            for (int b = 0; b < PATCH; ++b) sum[a][b] = fma(x[a], y[b], sum[a][b]);
    }
#pragma unroll
    for (int a = 0; a < PATCH; ++a)
#pragma unroll
        for (int b = 0; b < PATCH; ++b) {
            const i64 place = (first + a) * width + b * across + j;
            if (first + a < rows && b * across + j < width)
                result[place] = plus ? sum[a][b] + plus[place] : sum[a][b];
        }
}

// A block owns THREADS rows. A thread measures one, and then all divide them in coalesced order.
template <typename Real>
__global__ void __launch_bounds__(THREADS)
unit_rows(const Real* __restrict__ block, i64 rows, int width, Real* __restrict__ result) {
    __shared__ Real lengths[THREADS];
    const i64 first = i64(blockIdx.x) * THREADS;
    const int owned = lesser<i64>(THREADS, rows - first), mine = threadIdx.x;
    block += first * width, result += first * width;
    Real square = 0;
    for (int j = 0; mine < owned && j < width; ++j)
        square = fma(block[mine * width + j], block[mine * width + j], square);
    lengths[mine] = square > 0 ? Real(sqrt(double(square))) : Real(1);
    __syncthreads();
    for (int at = mine; at < owned * width; at += THREADS)
        result[at] = block[at] / lengths[at / width];
}
