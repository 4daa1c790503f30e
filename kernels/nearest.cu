// The exact nearest neighbours of each query, with no array of all pairs.
//
// A block owns TILE queries, and walks over the points a tile at a time. It multiplies the two
// tiles' float32 sketches, with PATCH x PATCH scores in each thread's registers, and marks the pairs
// that pass the screen of gpumod/backend/screen.py. Then one thread for each query measures the
// marked points in float64, and keeps the nearest in a sorted list. The lists are in global memory,
// so they may have any length: after the first few tiles they are seldom touched.
//
// Bytes: a block reads every point's sketch once, and uses each number TILE times. All blocks take
// the points in the same order, so most of those reads are served by L2.
#include "common.cuh"

constexpr int TILE = 128;
constexpr int PATCH = 8;
constexpr int SIDE = TILE / PATCH;  // threads along each side of the tile
static_assert(SIDE * SIDE == THREADS);

// The columns in shared memory at a time. A sketch's depth is a multiple of this.
constexpr int STAGE = 8;

// Blocks that share a multiprocessor, so that one multiplies while the other measures.
constexpr int RESIDENT = 2;

constexpr int QUAD = 4;
using Quad = Pack<float, QUAD>;
static_assert(TILE * STAGE == THREADS * QUAD);

// STAGE columns of a tile of sketches, transposed.
struct Stage {
    Quad at[STAGE][TILE / QUAD + 1];  // the padding spreads a warp's stores over all banks

    // The calling thread's share, from `column` on. Rows past the last are copies of it.
    __device__ static Quad fetch(const float* sketch, i64 first, int rows, int depth, int column) {
        const i64 row = lesser<i64>(first + threadIdx.x / 2, rows - 1);
        return *reinterpret_cast<const Quad*>(sketch + row * depth + column + threadIdx.x % 2 * QUAD);
    }

    __device__ void store(const Quad& share) {
        const int row = threadIdx.x / 2, column = threadIdx.x % 2 * QUAD;
#pragma unroll
        for (int j = 0; j < QUAD; ++j) at[column + j][row / QUAD].at[row % QUAD] = share.at[j];
    }

    // A patch's side is two quads, half a tile apart: adjacent threads then read adjacent quads.
    __device__ static int place(int patch, int i) { return (patch + i / QUAD * SIDE) * QUAD + i % QUAD; }

    __device__ void load(int column, int patch, float (&side)[PATCH]) const {
        const Quad low = at[column][patch], high = at[column][patch + SIDE];
#pragma unroll
        for (int i = 0; i < QUAD; ++i) side[i] = low.at[i], side[QUAD + i] = high.at[i];
    }
};

// One query's nearest so far, in order of distance and then of row.
struct List {
    int* rows;
    double* distances;
    i64 stride;
    int count;

    __device__ void set(int rank, int row, double distance) const {
        rows[rank * stride] = row, distances[rank * stride] = distance;
    }

    __device__ double farthest() const { return distances[(count - 1) * stride]; }

    __device__ void insert(int row, double distance) const {
        int rank = count;
        for (; rank > 0; --rank) {
            const int other = rows[(rank - 1) * stride];
            const double theirs = distances[(rank - 1) * stride];
            if (theirs < distance || (theirs == distance && other < row)) break;
            if (rank < count) set(rank, other, theirs);
        }
        if (rank < count) set(rank, row, distance);
    }
};

template <typename Real>
__device__ double measure(const Real* x, const Real* y, int width, double scale) {
    double total = 0;
#pragma unroll 8
    for (int j = 0; j < width; ++j) {
        const double gap = (double(x[j]) - double(y[j])) * scale;
        total += gap * gap;
    }
    return total;
}

// `found` and `distances` are (count, n_queries). `order` gives the row of each line of
// `point_sketch`, and `halves` holds h(x) for each query.
template <typename Real>
__global__ void __launch_bounds__(THREADS, RESIDENT)
nearest(const Real* __restrict__ queries, const float* __restrict__ query_sketch,
        const double* __restrict__ halves, int n_queries, const Real* __restrict__ points,
        const float* __restrict__ point_sketch, const int* __restrict__ order, int n_points,
        int width, int depth, double scale, int count, int* __restrict__ found,
        double* __restrict__ distances) {
    __shared__ Stage ours[2], theirs[2];  // one pair is filled while the other is read
    __shared__ float least[TILE];         // the score that a pair needs to pass
    __shared__ unsigned marks[TILE / WARP][TILE];  // a bit for each point, for each query

    const i64 top = i64(blockIdx.x) * TILE, query = top + threadIdx.x;
    const int down = threadIdx.x / SIDE, across = threadIdx.x % SIDE;
    const bool owner = threadIdx.x < TILE && query < n_queries;
    const List list{found + query, distances + query, n_queries, count};
    if (threadIdx.x < TILE) {
        least[threadIdx.x] = float(owner ? -infinity() : infinity());
        for (int word = 0; word < TILE / WARP; ++word) marks[word][threadIdx.x] = 0;
    }
    for (int rank = 0; owner && rank < count; ++rank) list.set(rank, n_points, infinity());

    for (i64 first = 0; first < n_points; first += TILE) {
        float score[PATCH][PATCH] = {};
        Quad our_next = Stage::fetch(query_sketch, top, n_queries, depth, 0);
        Quad their_next = Stage::fetch(point_sketch, first, n_points, depth, 0);
        for (int column = 0; column < depth; column += STAGE) {
            const int turn = column / STAGE % 2;
            ours[turn].store(our_next), theirs[turn].store(their_next);
            __syncthreads();
            if (column + STAGE < depth) {  // these loads are in flight during the products
                our_next = Stage::fetch(query_sketch, top, n_queries, depth, column + STAGE);
                their_next = Stage::fetch(point_sketch, first, n_points, depth, column + STAGE);
            }
#pragma unroll
            for (int j = 0; j < STAGE; ++j) {
                float x[PATCH], y[PATCH];
                ours[turn].load(j, down, x), theirs[turn].load(j, across, y);
#pragma unroll
                for (int a = 0; a < PATCH; ++a)
#pragma unroll
                    for (int b = 0; b < PATCH; ++b) score[a][b] = fma(x[a], y[b], score[a][b]);
            }
        }

#pragma unroll
        for (int a = 0; a < PATCH; ++a) {
            const int row = Stage::place(down, a);
            const float needed = least[row];
#pragma unroll
            for (int side = 0; side < PATCH; side += QUAD) {
                const int point = Stage::place(across, side);
                unsigned passed = 0;
#pragma unroll
                for (int b = 0; b < QUAD; ++b) passed |= unsigned(score[a][side + b] >= needed) << b;
                if (passed) atomicOr(&marks[point / WARP][row], passed << point % WARP);
            }
        }
        __syncthreads();

        // The next tile's first barrier comes before anyone reads what is written here.
        for (int word = 0; owner && word < TILE / WARP; ++word) {
            unsigned marked = marks[word][threadIdx.x];
            if (!marked) continue;
            marks[word][threadIdx.x] = 0;
            for (; marked; marked &= marked - 1) {
                const i64 line = first + word * WARP + __ffs(marked) - 1;
                if (line >= n_points) break;
                const int row = order[line];
                list.insert(row, measure(queries + query * width, points + i64(row) * width, width, scale));
            }
            least[threadIdx.x] = float(halves[query] - list.farthest() / 2);
        }
    }
}
