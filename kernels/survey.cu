// The frame of the k-means points (points.cuh), and a weighted sample of them.
//
// Bytes: the points and weights twice, and a float64 written for each point.
#include "points.cuh"

// moments[block] = sum of w (x - the first point) (d) | sum of w | the largest such difference.
// A block owns a slab of adjacent points, and a thread one column of some of them.
template <typename Real>
__global__ void __launch_bounds__(THREADS)
point_moments(const Real* __restrict__ rows, const double* __restrict__ weights, i64 n, int d,
              double* __restrict__ moments) {
    const i64 first = n * blockIdx.x / gridDim.x, end = n * (blockIdx.x + 1) / gridDim.x;
    moments += i64(blockIdx.x) * (d + 2);
    double extent = 0;
    const auto term = [&](i64 row, int j) {
        const int column = lesser(j, d - 1);
        const double gap = double(rows[(first + row) * d + column]) - rows[column];
        extent = greater(extent, fabs(gap));
        return weights[first + row] * (j < d ? gap : 1);
    };
    block_column_sums<THREADS>(end - first, d + 1, term, [&](int j, double x) { moments[j] = x; });
    extent = Team<THREADS>().most(extent);
    if (threadIdx.x == 0) moments[d + 1] = extent;
}

// The origin and the scale, in one block. `tiny` is the least normal Real.
template <typename Real>
__global__ void __launch_bounds__(THREADS)
set_frame(const Real* rows, int d, const double* moments, int slabs, double tiny, double* frame) {
    const auto moment = [&](i64 slab, int j) { return moments[slab * (d + 2) + j]; };
    double mass = 0, extent = 0;
    for (int slab = threadIdx.x; slab < slabs; slab += THREADS)
        mass += moment(slab, d), extent = greater(extent, moment(slab, d + 1));
    mass = block_sum<THREADS>(mass, slabs);
    extent = -block_least<THREADS>({-extent, 0}, slabs).value;
    block_column_sums<THREADS>(slabs, d, moment,
                               [&](int j, double sum) { frame[j] = Real(rows[j] + sum / mass); });
    if (threadIdx.x == 0) frame[d] = Real(extent > tiny ? greater(1 / extent, tiny) : 1);
}

// spreads = w |x|^2, and tiles[block] = the block's sum of w | its sum of spreads. `columns`
// (d, n), if given, takes the points. A thread owns one point.
template <typename Real>
__global__ void __launch_bounds__(THREADS)
point_spreads(const Real* __restrict__ rows, const double* __restrict__ weights, i64 n, int d,
              const double* __restrict__ frame, double* __restrict__ spreads,
              double* __restrict__ tiles, NULLABLE Real* __restrict__ columns) {
    __shared__ double of_point[THREADS][2];
    const Points<Real> points = {rows, weights, n, d, frame};
    const i64 i = thread_in_grid();
    double weight = 0, length = 0;
    if (i < n) {
        for (int j = 0; j < d; ++j) {
            const Real x = points.at(i, j);
            length += x * x;
            if (columns) columns[j * n + i] = x;
        }
        weight = weights[i];
        spreads[i] = weight * length;
    }
    of_point[threadIdx.x][0] = weight, of_point[threadIdx.x][1] = weight * length;
    __syncthreads();
    if (threadIdx.x >= 2) return;
    double sum = 0;
    for (int point = 0; point < THREADS; ++point) sum += of_point[point][threadIdx.x];
    tiles[2 * blockIdx.x + threadIdx.x] = sum;
}

// Turns both columns of `tiles` into running sums, and sets the frame's variance. There is one
// block, in which a thread owns one column of some adjacent tiles.
__global__ void __launch_bounds__(THREADS)
accumulate_tiles(double* tiles, i64 count, int d, double* frame) {
    constexpr int pieces = THREADS / 2;
    __shared__ double of_piece[pieces][2];
    const int piece = threadIdx.x / 2, column = threadIdx.x % 2;
    const i64 first = count * piece / pieces, end = count * (piece + 1) / pieces;
    double sum = 0;
    for (i64 tile = first; tile < end; ++tile) sum += tiles[2 * tile + column];
    of_piece[piece][column] = sum;
    __syncthreads();
    sum = 0;
    for (int earlier = 0; earlier < piece; ++earlier) sum += of_piece[earlier][column];
    for (i64 tile = first; tile < end; ++tile)
        tiles[2 * tile + column] = sum += tiles[2 * tile + column];
    __syncthreads();
    if (threadIdx.x == 0) frame[d + 1] = tiles[2 * count - 1] / (tiles[2 * count - 2] * d);
}

// A thread owns one draw. It bisects the running sums for a tile, and walks that for a point.
template <typename Real>
__global__ void __launch_bounds__(THREADS)
draw_sample(const Real* __restrict__ rows, const double* __restrict__ weights, i64 n, int d,
            const double* __restrict__ frame, const double* __restrict__ spreads,
            const double* __restrict__ tiles, int count, u64 seed, Real* __restrict__ drawn_rows,
            double* __restrict__ drawn_weights, Real* __restrict__ columns) {
    const Points<Real> points = {rows, weights, n, d, frame};
    const i64 draw = thread_in_grid(), last = (n - 1) / THREADS;
    if (draw >= count) return;
    const double ratio = tiles[2 * last + 1] > 0 ? tiles[2 * last] / tiles[2 * last + 1] : 0;
    const auto end_of = [&](i64 tile) { return tiles[2 * tile] + ratio * tiles[2 * tile + 1]; };
    const auto odds_of = [&](i64 i) { return weights[i] + ratio * spreads[i]; };
    const double mark = share_of_draw(draw, count, seed, draw) * end_of(last);

    i64 tile = 0;
    for (i64 high = last; tile < high;) {
        const i64 middle = (tile + high) / 2;
        if (end_of(middle) > mark) high = middle;
        else tile = middle + 1;
    }
    double end = tile ? end_of(tile - 1) : 0;
    i64 point = tile * THREADS;
    const i64 stop = lesser(point + THREADS, n) - 1;
#pragma unroll 8
    for (i64 i = tile * THREADS; i < stop; ++i) point += (end += odds_of(i)) <= mark;

    const double odds = odds_of(point);
    drawn_weights[draw] = odds > 0 ? weights[point] / odds * (end_of(last) / count) : 0;
    for (int j = 0; j < d; ++j) {
        drawn_rows[draw * d + j] = rows[point * d + j];
        columns[i64(j) * count + draw] = points.at(point, j);
    }
}
