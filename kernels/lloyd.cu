// Lloyd's iteration on few points, from start to end in one block a run; and the best of the runs.
//
// starts, centres and means are (runs, k, d), labels (runs, n), masses (runs, k) and outcomes
// (runs, 2). While labelling, a thread owns two points, which it reads by column, and keeps their
// products with CENTRES centres in registers. While totalling, the points are dealt into as many
// slices as shared memory has totals for, and a thread owns one column of one slice. So each total
// has one writer, who adds the points in their order.
//
// Bytes an iteration, all from cache: the points once for each CENTRES centres, and once more.
#include "points.cuh"

constexpr int CENTRES = 8;

// The float64 numbers in shared memory. They must hold d + 1 for each of k centres, with k rounded
// up to a multiple of CENTRES.
constexpr int RUN_NUMBERS = 5632;

// Points that are loaded before any is totalled, so that the loads overlap.
constexpr int BATCH = 8;

// table holds the centres as (d + 1, padded k), with their squared lengths in the last row.
template <typename Real>
__device__ void label_points(const Real* __restrict__ columns, int n, int d, const Real* table,
                             int padded, int* labels) {
    using Centres = Pack<Real, 16 / sizeof(Real)>;
    for (int i = threadIdx.x; i < n; i += 2 * RUN_THREADS) {
        const int point[2] = {i, i + RUN_THREADS < n ? i + RUN_THREADS : i};
        Real least[2] = {Real(infinity()), Real(infinity())};
        int label[2] = {};
        for (int lowest = 0; lowest < padded; lowest += CENTRES) {
            Real dot[2][CENTRES] = {};
#pragma unroll 4
            for (int j = 0; j < d; ++j) {
                const Real x[2] = {columns[j * n + point[0]], columns[j * n + point[1]]};
#pragma unroll
                for (int c = 0; c < CENTRES; c += Centres::size) {
                    const Centres some =
                        *reinterpret_cast<const Centres*>(table + j * padded + lowest + c);
#pragma unroll
                    for (int s = 0; s < Centres::size; ++s) {
                        dot[0][c + s] = fma(x[0], some.at[s], dot[0][c + s]);
                        dot[1][c + s] = fma(x[1], some.at[s], dot[1][c + s]);
                    }
                }
            }
#pragma unroll
            for (int c = 0; c < CENTRES; ++c)
#pragma unroll
                for (int p = 0; p < 2; ++p) {
                    const Real distance = fma(Real(-2), dot[p][c], table[d * padded + lowest + c]);
                    if (distance < least[p]) least[p] = distance, label[p] = lowest + c;
                }
        }
        labels[point[0]] = label[0], labels[point[1]] = label[1];
    }
}

// totals is (slices, k, d + 1): each cluster's sums, then its mass.
template <typename Real>
__device__ void total_points(const Points<Real>& points, const int* labels, int k, int slices,
                             double* totals) {
    const int n = points.n, d = points.d, width = d + 1;
    for (int item = threadIdx.x; item < slices * width; item += RUN_THREADS) {
        const int slice = item / width, j = item % width, column = lesser(j, d - 1);
        const Real origin = points.origin(column), scale = points.scale();
        double* const mine = totals + slice * k * width + j;
        for (int c = 0; c < k; ++c) mine[c * width] = 0;
        for (int first = slice; first < n; first += BATCH * slices) {
            int label[BATCH];
            double term[BATCH];
#pragma unroll
            for (int b = 0; b < BATCH; ++b) {
                const int i = lesser(first + b * slices, n - 1);
                const Real x = (points.rows[i * d + column] - origin) * scale;
                label[b] = labels[i], term[b] = points.weights[i] * (j < d ? x : Real(1));
            }
#pragma unroll
            for (int b = 0; b < BATCH; ++b)
                if (first + b * slices < n) mine[label[b] * width] += term[b];
        }
    }
}

template <typename Real>
__global__ void __launch_bounds__(RUN_THREADS)
iterate_in_block(const Real* __restrict__ rows, const double* __restrict__ weights, int n, int d,
                 const double* __restrict__ frame, const Real* __restrict__ columns,
                 const double* starts, int k, double tol, int max_iter, double negligible,
                 int* labels, double* centres, double* means, double* masses, double* outcomes) {
    __shared__ Pack<double, 2> room[RUN_NUMBERS / 2];  // the table and the totals, in turn
    Real* const table = reinterpret_cast<Real*>(room);
    double* const totals = reinterpret_cast<double*>(room);
    const Points<Real> points = {rows, weights, n, d, frame};
    const int width = d + 1, padded = (k + CENTRES - 1) / CENTRES * CENTRES;
    const int slices = greater(
        1, lesser(lesser(RUN_NUMBERS / (k * width), RUN_THREADS / width), n / (2 * BATCH)));
    const i64 run = blockIdx.x;
    starts += run * k * d, centres += run * k * d, means += run * k * d;
    labels += run * n, masses += run * k;

    int iteration = 0;
    for (bool last = max_iter == 0;; ++iteration) {
        // Past the last centre, the table has copies of it, which lose the tie.
        const double* const source = iteration ? means : starts;
        for (int at = threadIdx.x; at < k * d; at += RUN_THREADS) centres[at] = source[at];
        for (int c = threadIdx.x; c < padded; c += RUN_THREADS) {
            Real norm = 0;
#pragma unroll 8
            for (int j = 0; j < d; ++j) {
                const Real x = table[j * padded + c] = Real(source[lesser(c, k - 1) * d + j]);
                norm = fma(x, x, norm);
            }
            table[d * padded + c] = norm;
        }
        __syncthreads();
        label_points(columns, n, d, table, padded, labels);
        __syncthreads();
        total_points(points, labels, k, slices, totals);
        __syncthreads();

        // An empty cluster makes the sum negative, which saves a second one to count them.
        double shift = 0;
        bool any_empty = false;
        for (int at = threadIdx.x; at < k * d; at += RUN_THREADS) {
            const int c = at / d, j = at % d;
            double sum = 0, mass = 0;
            for (int slice = 0; slice < slices; ++slice) {
                sum += totals[(slice * k + c) * width + j];
                mass += totals[(slice * k + c) * width + d];
            }
            if (j == 0) masses[c] = mass;
            any_empty |= mass == 0;
            if (mass == 0) continue;
            const double gap = (means[at] = sum / mass) - centres[at];
            shift += gap * gap;
        }
        double moved = block_sum<RUN_THREADS>(any_empty ? -infinity() : shift, k * d);
        if (!(moved >= 0)) {
            int empty = 0;
            for (int c = 0; c < k; ++c) empty += masses[c] == 0;
            for (int c = 0, rank = 0; c < k; ++c)
                if (masses[c] == 0)
                    shift += restart_cluster<RUN_THREADS>(points, labels, centres, c, rank++, empty,
                                                          negligible, means);
            moved = block_sum<RUN_THREADS>(shift, k * d);
        }
        if (last) break;
        last = moved <= tol * points.variance() || iteration + 1 == max_iter;
    }

    // From the differences themselves, which do not cancel.
    double inertia = 0;
    for (int i = threadIdx.x; i < n; i += RUN_THREADS) {
        const double* const centre = centres + labels[i] * d;
        Real distance = 0;
        for (int j = 0; j < d; ++j) {
            const Real gap = columns[j * n + i] - Real(centre[j]);
            distance = fma(gap, gap, distance);
        }
        inertia += weights[i] * distance;
    }
    inertia = block_sum<RUN_THREADS>(inertia, n);
    if (threadIdx.x == 0) outcomes[2 * run] = inertia, outcomes[2 * run + 1] = iteration;
}

// Copies out the run of least inertia, the first on a tie. A thread owns one place of each array.
__global__ void __launch_bounds__(THREADS)
keep_best_run(int runs, i64 n, int k, int d, const int* labels, const double* centres,
              const double* means, const double* masses, const double* outcomes, int* best_labels,
              double* best_centres, double* best_means, double* best_masses, double* best_outcome) {
    const i64 at = thread_in_grid(), numbers = i64(k) * d;
    i64 best = 0;
    for (i64 run = 1; run < runs; ++run)
        if (outcomes[2 * run] < outcomes[2 * best]) best = run;
    if (at < n) best_labels[at] = labels[best * n + at];
    if (at < numbers) best_centres[at] = centres[best * numbers + at];
    if (at < numbers) best_means[at] = means[best * numbers + at];
    if (at < k) best_masses[at] = masses[best * k + at];
    if (at < 2) best_outcome[at] = outcomes[2 * best + at];
}
