// Ward's method on weighted centres (count, d): join the pair that costs least, until k are left.
//
// Bytes: the table of costs (count, count), from cache, once for each pair joined.
#include "points.cuh"

// The rise in inertia were two centres joined. A thread owns one pair.
__global__ void __launch_bounds__(THREADS)
ward_costs(const double* __restrict__ centres, const double* __restrict__ masses, int count, int d,
           double least_mass, double* __restrict__ costs) {
    const i64 pair = thread_in_grid(), a = pair / count, b = pair % count;
    if (a >= count) return;
    double distance = 0;
    for (int j = 0; j < d; ++j) {
        const double gap = centres[a * d + j] - centres[b * d + j];
        distance += gap * gap;
    }
    const double inverse = 1 / (masses[a] + least_mass) + 1 / (masses[b] + least_mass);
    costs[pair] = a == b ? infinity() : distance / inverse;
}

// There is one block. It works on copies, in which a centre that has gone has mass 0.
__global__ void __launch_bounds__(THREADS)
ward_merges(const double* given_centres, const double* given_masses, int count, int d, int k,
            double least_mass, double* costs, double* centres, double* masses, double* kept) {
    for (i64 at = threadIdx.x; at < i64(count) * d; at += THREADS) centres[at] = given_centres[at];
    for (int c = threadIdx.x; c < count; c += THREADS) masses[c] = given_masses[c] + least_mass;
    const i64 pairs = i64(count) * count;

    for (int left = count; left > k; --left) {
        Least least = {infinity(), 0};
#pragma unroll 8
        for (i64 pair = threadIdx.x; pair < pairs; pair += THREADS) least.offer(costs[pair], pair);
        least = block_least<THREADS>(least, pairs);
        const i64 a = least.place / count, b = least.place % count;
        const double mass_a = masses[a], mass_b = masses[b], both = mass_a + mass_b;
        __syncthreads();

        // Lance and Williams: the costs of the joined pair follow from its members'.
        for (i64 c = threadIdx.x; c < count; c += THREADS) {
            if (c == a || c == b || masses[c] == 0) continue;
            const double mass = masses[c];
            const double joined =
                (mass_a + mass) * costs[a * count + c] + (mass_b + mass) * costs[b * count + c];
            costs[a * count + c] = costs[c * count + a] =
                (joined - mass * least.value) / (both + mass);
            costs[b * count + c] = costs[c * count + b] = infinity();
        }
        for (int j = threadIdx.x; j < d; j += THREADS)
            centres[a * d + j] += (centres[b * d + j] - centres[a * d + j]) * (mass_b / both);
        if (threadIdx.x == 0) {
            costs[a * count + b] = costs[b * count + a] = infinity();
            masses[a] = both, masses[b] = 0;
        }
        __syncthreads();
    }

    __syncthreads();
    for (i64 c = 0, place = 0; c < count && place < k; ++c) {
        if (masses[c] == 0) continue;
        for (int j = threadIdx.x; j < d; j += THREADS) kept[place * d + j] = centres[c * d + j];
        ++place;
    }
}
