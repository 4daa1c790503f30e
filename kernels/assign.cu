// One pass of weighted k-means: label each point and total each cluster, for many runs at once.
//
// points (n, d), centres (runs, k, d) and labels (runs, n) are row-major. A block owns every
// gridDim.x-th tile of points for one run (blockIdx.y), and a row of `totals`, zero on entry:
//
//     sums (runs, k, d) | masses (runs, k) | inertia (runs)
//
// While labelling, a thread owns one or two points and keeps their products with CENTRES centres
// in registers. While totalling, a warp owns every TILE_WARPS-th cluster and a lane one dimension,
// so each total has one writer, who adds the points in their order.
//
// Bytes: the points, weights and labels once a run. If d > 32 a tile is read again, from cache,
// for each CENTRES centres and for the totals.
#include "tiles.cuh"

// Centres compared at once. With two points a thread, a load feeds eight multiplications.
constexpr int CENTRES = 32;

// Clusters whose members are listed at once.
constexpr int LISTS = 128;

template <typename Real>
struct Workspace {
    using Tile = PointTile<Real>;
    using Centres = Pack<Real, 16 / sizeof(Real)>;
    static constexpr int packs = CENTRES / Centres::size, words = Tile::points / WARP;

    Tile tile;
    Centres centres[WARP][packs + 1];  // by dimension, then centre; padded against bank conflicts
    Real norms[CENTRES];
    double weights[Tile::points];
    unsigned members[LISTS][words];  // a bit for each point of the tile

    __device__ Real& centre(int c, int j) {
        return centres[j][c / Centres::size].at[c % Centres::size];
    }
};

// The centre with the least |c|^2 - 2 x.c for each of the thread's points, the lowest on a tie.
template <typename Real>
__device__ void label_tile(Workspace<Real>& shared, const Real* points, i64 n, int d, i64 first,
                           const Real* centres, int k, int (&label)[PointTile<Real>::per_thread]) {
    using Tile = PointTile<Real>;
    using Centres = typename Workspace<Real>::Centres;
    static_assert(CENTRES == WARP, "a lane sums the norm of one centre");
    const int lane = threadIdx.x % WARP;
    Real least[Tile::per_thread];
#pragma unroll
    for (int i = 0; i < Tile::per_thread; ++i) least[i] = Real(infinity()), label[i] = 0;

    for (int lowest = 0; lowest < k; lowest += CENTRES) {
        Real dot[Tile::per_thread][CENTRES] = {}, norm = 0;
        for (int dim = 0; dim < d; dim += WARP) {
            __syncthreads();
            if (lowest == 0 || d > WARP) shared.tile.load(points, n, d, first, dim);
            // Past the last centre come copies of it, which lose the tie.
#pragma unroll
            for (int i = 0; i < CENTRES / TILE_WARPS; ++i) {
                const int c = i * TILE_WARPS + threadIdx.x / WARP;
                shared.centre(c, lane) =
                    centres[i64(lesser(lowest + c, k - 1)) * d + lesser(dim + lane, d - 1)];
            }
            __syncthreads();

            for (int j = 0; j < lesser(WARP, d - dim); ++j) {
                norm = fma(shared.centre(lane, j), shared.centre(lane, j), norm);
                Real x[Tile::per_thread];
#pragma unroll
                for (int i = 0; i < Tile::per_thread; ++i) x[i] = shared.tile.at[Tile::mine(i)][j];
#pragma unroll
                for (int c = 0; c < CENTRES; c += Centres::size) {
                    const Centres some = shared.centres[j][c / Centres::size];
#pragma unroll
                    for (int i = 0; i < Tile::per_thread; ++i)
#pragma unroll
                        for (int s = 0; s < Centres::size; ++s)
                            dot[i][c + s] = fma(x[i], some.at[s], dot[i][c + s]);
                }
            }
        }
        if (threadIdx.x < CENTRES) shared.norms[lane] = norm;
        __syncthreads();
#pragma unroll
        for (int c = 0; c < CENTRES; ++c)
#pragma unroll
            for (int i = 0; i < Tile::per_thread; ++i) {
                const Real distance = fma(Real(-2), dot[i][c], shared.norms[c]);
                if (distance < least[i]) least[i] = distance, label[i] = lowest + c;
            }
    }
}

// Adds the points in `members` to their cluster's totals, in this lane's dimension. Returns their
// inertia in it, from the differences themselves, which do not cancel.
template <typename Real>
__device__ double total_cluster(const Workspace<Real>& shared, const unsigned* members,
                                const Real* centre, double* sum, double* mass) {
    unsigned any = 0;
    for (int word = 0; word < shared.words; ++word) any |= members[word];
    if (!any) return 0;

    const double middle = *centre, old_sum = *sum, old_mass = mass ? *mass : 0;
    double new_sum = 0, new_mass = 0, inertia = 0;
    for (int word = 0; word < shared.words; ++word)
        for (unsigned bits = members[word]; bits; bits &= bits - 1) {
            const int point = word * WARP + __ffs(bits) - 1;
            const double weight = shared.weights[point];
            const double x = shared.tile.at[point][threadIdx.x % WARP], gap = x - middle;
            new_sum = fma(weight, x, new_sum);
            new_mass += weight;
            inertia = fma(weight * gap, gap, inertia);
        }
    *sum = old_sum + new_sum;
    if (mass) *mass = old_mass + new_mass;
    return inertia;
}

template <typename Real>
__global__ void __launch_bounds__(TILE_THREADS, TILE_BLOCKS)
assign(const Real* __restrict__ points, const double* __restrict__ weights, i64 n, int d,
       const Real* __restrict__ centres, int k, int* __restrict__ labels,
       double* __restrict__ totals) {
    using Tile = PointTile<Real>;
    __shared__ Workspace<Real> shared;
    const i64 runs = gridDim.y, run = blockIdx.y, numbers = i64(k) * d;
    centres += run * numbers;
    totals += blockIdx.x * runs * (numbers + k + 1);
    double* const sums = totals + run * numbers;
    double* const masses = totals + runs * numbers + run * k;
    double inertia = 0;

    for (i64 first = i64(blockIdx.x) * Tile::points; first < n; first += gridDim.x * Tile::points) {
        int label[Tile::per_thread];
        label_tile(shared, points, n, d, first, centres, k, label);
#pragma unroll
        for (int i = 0; i < Tile::per_thread; ++i) {
            const i64 point = first + Tile::mine(i);
            if (point < n) {
                labels[run * n + point] = label[i];
                shared.weights[Tile::mine(i)] = weights[point];
            } else {
                label[i] = -1;
            }
        }

        for (int lowest = 0; lowest < k; lowest += LISTS) {
            const int lists = lesser(LISTS, k - lowest);
            __syncthreads();
            for (int word = threadIdx.x; word < lists * shared.words; word += TILE_THREADS)
                shared.members[word / shared.words][word % shared.words] = 0;
            __syncthreads();
#pragma unroll
            for (int i = 0; i < Tile::per_thread; ++i)
                if (label[i] >= lowest && label[i] < lowest + lists)
                    atomicOr(&shared.members[label[i] - lowest][Tile::mine(i) / WARP],
                             1u << threadIdx.x % WARP);

            for (int dim = 0; dim < d; dim += WARP) {
                if (d > WARP) {
                    __syncthreads();
                    shared.tile.load(points, n, d, first, dim);
                }
                __syncthreads();
                const int j = dim + threadIdx.x % WARP;
                for (int list = threadIdx.x / WARP; list < lists && j < d; list += TILE_WARPS) {
                    const i64 place = i64(lowest + list) * d + j;
                    double* const mass = j == 0 ? masses + lowest + list : nullptr;
                    inertia += total_cluster(shared, shared.members[list], centres + place,
                                             sums + place, mass);
                }
            }
        }
    }

    inertia = Team<TILE_THREADS>().sum(inertia);
    if (threadIdx.x == 0) totals[runs * (numbers + k) + run] = inertia;
}
