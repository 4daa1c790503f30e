// Row-major points in shared memory, a tile at a time, for a pass of k-means.
#pragma once
#include "points.cuh"

constexpr int TILE_THREADS = 128;
constexpr int TILE_WARPS = TILE_THREADS / WARP;

// A tile is a warp wide, and has this many bytes in each column: 256 floats or 128 doubles.
constexpr int TILE_COLUMN_BYTES = 1024;

// Blocks that share a multiprocessor. Four leave each thread 128 registers.
constexpr int TILE_BLOCKS = 4;

template <typename Real>
struct PointTile {
    static constexpr int points = TILE_COLUMN_BYTES / sizeof(Real);
    static constexpr int per_thread = points / TILE_THREADS;

    // The odd stride lets a warp read along a point or across points with no bank conflict.
    Real at[points][WARP + 1];

    // Where in the tile the calling thread's i-th point is.
    __device__ static int mine(int i) { return i * TILE_THREADS + threadIdx.x; }

    // Loads the points from `first` on, in the dimensions from `dim` on. What lies past either end
    // is a copy of the last, so that no load waits on a branch. The caller sets the barriers.
    __device__ void load(const Points<Real>& from, i64 first, int dim) {
        const int lane = threadIdx.x % WARP, last = lesser<i64>(points, from.n - first) - 1;
        const int j = lesser(dim + lane, from.d - 1);
        const Real origin = from.origin(j), scale = from.scale();
        const Real* __restrict__ const source = from.rows + first * from.d + j;
#pragma unroll 16
        for (int i = 0; i < points / TILE_WARPS; ++i) {
            const int point = i * TILE_WARPS + threadIdx.x / WARP;
            at[point][lane] = (source[i64(lesser(point, last)) * from.d] - origin) * scale;
        }
    }
};
