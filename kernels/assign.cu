// Lloyd's iteration on many points, for many runs (blockIdx.y) at once. A pass is two launches:
// `assign` labels the points and totals the clusters, and `move_centres` takes their means.
//
// The host queues passes without looking. `assign` tells `move_centres` the run's stage, and is
// told in turn whether the run is over, so neither writes a flag that its own blocks read. After
// that both return at once.
//
// Centres and means are (runs, k, d), and labels (runs, n). A block of `assign` owns every
// gridDim.x-th tile of points, and a row of totals (runs, blocks, k d + k + 1):
//
//     sums (k, d) | masses (k) | inertia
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

enum Stage { MOVING, LAST_PASS, OVER };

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
__device__ void label_tile(Workspace<Real>& shared, const Points<Real>& points, i64 first,
                           const double* centres, int k,
                           int (&label)[PointTile<Real>::per_thread]) {
    using Tile = PointTile<Real>;
    using Centres = typename Workspace<Real>::Centres;
    static_assert(CENTRES == WARP, "a lane sums the norm of one centre");
    const int lane = threadIdx.x % WARP, d = points.d;
    Real least[Tile::per_thread];
#pragma unroll
    for (int i = 0; i < Tile::per_thread; ++i) least[i] = Real(infinity()), label[i] = 0;

    for (int lowest = 0; lowest < k; lowest += CENTRES) {
        Real dot[Tile::per_thread][CENTRES] = {}, norm = 0;
        for (int dim = 0; dim < d; dim += WARP) {
            __syncthreads();
            if (lowest == 0 || d > WARP) shared.tile.load(points, first, dim);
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
                                const double* centre, double* sum, double* mass) {
    unsigned any = 0;
    for (int word = 0; word < shared.words; ++word) any |= members[word];
    if (!any) return 0;

    const double middle = Real(*centre), old_sum = *sum, old_mass = mass ? *mass : 0;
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

// `source` is the starts in pass 0, and then the last means. It is copied to `centres`.
template <typename Real>
__global__ void __launch_bounds__(TILE_THREADS, TILE_BLOCKS)
assign(const Real* __restrict__ rows, const double* __restrict__ weights, i64 n, int d,
       const double* __restrict__ frame, const double* __restrict__ source, int k, int pass,
       double tol, int max_iter, const double* __restrict__ shifts, const int* __restrict__ over,
       int* __restrict__ stages, double* __restrict__ centres, int* __restrict__ labels,
       double* totals) {
    using Tile = PointTile<Real>;
    __shared__ Workspace<Real> shared;
    const Points<Real> points = {rows, weights, n, d, frame};
    const i64 run = blockIdx.y, numbers = i64(k) * d;
    if (pass > 0 && over[run]) {
        if (thread_in_grid() == 0) stages[run] = OVER;
        return;
    }
    if (blockIdx.x == 0) {
        double shift = 0;
        for (int c = threadIdx.x; pass > 0 && c < k; c += TILE_THREADS)
            shift += shifts[run * k + c];
        const bool settled = block_sum<TILE_THREADS>(shift, k) <= tol * points.variance();
        if (threadIdx.x == 0)
            stages[run] = pass == max_iter || (pass > 0 && settled) ? LAST_PASS : MOVING;
    }

    source += run * numbers;
    for (i64 at = thread_in_grid(); at < numbers; at += gridDim.x * TILE_THREADS)
        centres[run * numbers + at] = source[at];
    double* const sums = totals + (run * gridDim.x + blockIdx.x) * (numbers + k + 1);
    double* const masses = sums + numbers;
    for (i64 at = threadIdx.x; at < numbers + k; at += TILE_THREADS) sums[at] = 0;
    double inertia = 0;

    for (i64 first = i64(blockIdx.x) * Tile::points; first < n; first += gridDim.x * Tile::points) {
        int label[Tile::per_thread];
        label_tile(shared, points, first, source, k, label);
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
                    shared.tile.load(points, first, dim);
                }
                __syncthreads();
                const int j = dim + threadIdx.x % WARP;
                for (int list = threadIdx.x / WARP; list < lists && j < d; list += TILE_WARPS) {
                    const i64 place = i64(lowest + list) * d + j;
                    double* const mass = j == 0 ? masses + lowest + list : nullptr;
                    inertia += total_cluster(shared, shared.members[list], source + place,
                                             sums + place, mass);
                }
            }
        }
    }

    inertia = block_sum<TILE_THREADS>(inertia, TILE_THREADS);
    if (threadIdx.x == 0) masses[k] = inertia;
}

// A block owns one cluster, and leaves in `shifts` (runs, k) the squared distance that it moves.
// Bytes: the totals once.
template <typename Real>
__global__ void __launch_bounds__(TILE_THREADS)
move_centres(const Real* rows, const double* weights, i64 n, int d, const double* frame,
             const double* totals, int blocks, int pass, double negligible, const int* stages,
             const int* labels, const double* centres, double* means, double* masses,
             double* shifts, double* outcomes, int* over) {
    const i64 run = blockIdx.y, k = gridDim.x, cluster = blockIdx.x, width = k * d + k + 1;
    if (stages[run] == OVER) return;
    totals += run * blocks * width, centres += run * k * d, means += run * k * d;
    const auto total = [&](i64 place) {
        double sum = 0;
        for (int block = threadIdx.x; block < blocks; block += TILE_THREADS)
            sum += totals[block * width + place];
        return block_sum<TILE_THREADS>(sum, blocks);
    };

    const double mass = total(k * d + cluster);
    double shift = 0;
    if (mass > 0) {
        const auto term = [&](i64 block, int j) { return totals[block * width + cluster * d + j]; };
        block_column_sums<TILE_THREADS>(blocks, d, term, [&](int j, double sum) {
            const double gap = (means[cluster * d + j] = sum / mass) - centres[cluster * d + j];
            shift += gap * gap;
        });
    } else {
        double empty = 0, rank = 0;
        for (int other = threadIdx.x; other < k; other += TILE_THREADS) {
            bool held = false;
            for (int block = 0; block < blocks && !held; ++block)
                held = totals[block * width + k * d + other] > 0;
            empty += !held, rank += !held && other < cluster;
        }
        empty = block_sum<TILE_THREADS>(empty, k), rank = block_sum<TILE_THREADS>(rank, k);
        const Points<Real> points = {rows, weights, n, d, frame};
        shift = restart_cluster<TILE_THREADS>(points, labels + run * n, centres, cluster, rank,
                                              empty, negligible, means);
    }
    shift = block_sum<TILE_THREADS>(shift, d);
    if (threadIdx.x == 0) masses[run * k + cluster] = mass, shifts[run * k + cluster] = shift;

    if (cluster > 0) return;
    const double inertia = total(width - 1);
    if (threadIdx.x > 0) return;
    outcomes[2 * run] = inertia, outcomes[2 * run + 1] = pass;
    over[run] = stages[run] == LAST_PASS;
}
