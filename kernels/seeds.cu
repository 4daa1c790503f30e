// One round of greedy k-means++ for many runs at once: try some candidates, keep the best.
//
// points (n, d), nearest (runs, n), candidates (runs, trials) and outcomes (runs, trials, n) are
// row-major. Distances are sums of squared differences, so a seed is exactly 0 from its copies.
//
// Bytes: the points once for each run and TRIALS candidates; the outcomes written once.
#include "tiles.cuh"

// Candidates whose distances a thread keeps in registers.
constexpr int TRIALS = 8;

// outcomes = nearest, were the candidate added. costs[block][run][trial] = the block's share of
// the weighted sum of that outcome.
//
// A block owns every gridDim.x-th tile of points, for one run (blockIdx.y) and TRIALS of its
// candidates (blockIdx.z). A thread owns one or two points of each tile.
template <typename Real>
__global__ void __launch_bounds__(TILE_THREADS)
try_seeds(const Real* __restrict__ points, const double* __restrict__ weights, i64 n, int d,
          const Real* __restrict__ nearest, const i64* __restrict__ candidates, int trials,
          Real* __restrict__ outcomes, double* __restrict__ costs) {
    using Tile = PointTile<Real>;
    __shared__ Tile tile;
    __shared__ Real seeds[TRIALS][WARP];
    __shared__ double cost[TILE_THREADS][TRIALS + 1];
    const int lane = threadIdx.x % WARP, tried = lesser<int>(TRIALS, trials - blockIdx.z * TRIALS);
    const i64 run = blockIdx.y, first_trial = run * trials + blockIdx.z * TRIALS;
    for (int t = 0; t < tried; ++t) cost[threadIdx.x][t] = 0;

    for (i64 first = i64(blockIdx.x) * Tile::points; first < n; first += gridDim.x * Tile::points) {
        Real distance[Tile::per_thread][TRIALS] = {};
        for (int dim = 0; dim < d; dim += WARP) {
            __syncthreads();
            tile.load(points, n, d, first, dim);
            for (int t = threadIdx.x / WARP; t < TRIALS; t += TILE_WARPS) {
                const i64 seed = candidates[first_trial + lesser(t, tried - 1)];
                seeds[t][lane] = points[seed * d + lesser(dim + lane, d - 1)];
            }
            __syncthreads();
            for (int j = 0; j < lesser(WARP, d - dim); ++j)
#pragma unroll
                for (int i = 0; i < Tile::per_thread; ++i)
#pragma unroll
                    for (int t = 0; t < TRIALS; ++t) {
                        const Real gap = tile.at[Tile::mine(i)][j] - seeds[t][j];
                        distance[i][t] = fma(gap, gap, distance[i][t]);
                    }
        }
#pragma unroll
        for (int i = 0; i < Tile::per_thread; ++i) {
            const i64 point = first + Tile::mine(i);
#pragma unroll
            for (int t = 0; t < TRIALS; ++t) {
                if (point >= n || t >= tried) continue;
                const Real outcome = lesser(nearest[run * n + point], distance[i][t]);
                outcomes[(first_trial + t) * n + point] = outcome;
                cost[threadIdx.x][t] += weights[point] * outcome;
            }
        }
    }
    __syncthreads();

    if (int(threadIdx.x) >= tried) return;
    double sum = 0;
    for (int thread = 0; thread < TILE_THREADS; ++thread) sum += cost[thread][threadIdx.x];
    costs[i64(blockIdx.x) * gridDim.y * trials + first_trial + threadIdx.x] = sum;
}

// Keeps each run's cheapest trial, the first on a tie, so that the host need not look.
// A thread owns one point of one run (blockIdx.y).
template <typename Real>
__global__ void __launch_bounds__(THREADS)
keep_best_seeds(const double* costs, const i64* candidates, int trials, const Real* outcomes, i64 n,
                i64* chosen, Real* nearest) {
    const i64 point = thread_in_grid(), run = blockIdx.y;
    if (point >= n) return;
    i64 best = run * trials;
    for (i64 trial = best + 1; trial < (run + 1) * trials; ++trial)
        if (costs[trial] < costs[best]) best = trial;
    nearest[run * n + point] = outcomes[best * n + point];
    if (point == 0) chosen[run] = candidates[best];
}
