// What the kernels on levels share. Their grids are a few blocks a multiprocessor, which loop.
//
// Every weight of a level is a whole number and their sum is below 2^53, so atomic additions are
// exact and their order does not matter.
#pragma once
#include "rows.cuh"

// A row of a table of totals.
struct Totals {
    double inner, volume, size;
};

constexpr int NONE = -1;

// Calls visit(i) once for each i below `count`, on one thread of the grid.
template <typename Visit>
__device__ void for_each_index(i64 count, Visit visit) {
    for (i64 i = thread_in_grid(); i < count; i += i64(gridDim.x) * THREADS) visit(i);
}

// The longest rows that ROW_LANES lanes, and a warp, take. The whole block takes the rest.
struct Tiers {
    int light = 64, medium = 1024;
};

// Asks pick(i) for a row or NONE, for each i below `count`. Then calls visit(row, begin, end, team)
// on all lanes of a team that suits the row. A block gathers its rows first, so no lane idles on
// one that was not picked.
template <typename Offset, typename Pick, typename Visit>
__device__ void for_each_picked(const Offset* offsets, int count, Tiers tiers, Pick pick,
                                Visit visit) {
    __shared__ int picked[3][THREADS], lengths[3];
    const auto take = [&](int tier, auto team) {
        for (int i = threadIdx.x / team.size; i < lengths[tier]; i += THREADS / team.size) {
            const int row = picked[tier][i];
            visit(row, i64(offsets[row]), i64(offsets[row + 1]), team);
        }
    };
    const int share = lesser<i64>(THREADS, (i64(count) + gridDim.x - 1) / gridDim.x);
    for (i64 first = i64(blockIdx.x) * share; first < count; first += i64(gridDim.x) * share) {
        if (threadIdx.x < 3) lengths[threadIdx.x] = 0;
        __syncthreads();
        const i64 mine = first + threadIdx.x;
        const int row = int(threadIdx.x) < share && mine < count ? pick(int(mine)) : NONE;
        if (row != NONE) {
            const i64 length = offsets[row + 1] - offsets[row];
            const int tier = (length > tiers.light) + (length > tiers.medium);
            picked[tier][atomicAdd(&lengths[tier], 1)] = row;
        }
        __syncthreads();
        take(0, Team<ROW_LANES>());
        take(1, Team<WARP>());
        take(2, Team<THREADS>());
        __syncthreads();
    }
}

template <typename Offset, typename Visit>
__device__ void for_each_node(const Offset* offsets, int nodes, Visit visit) {
    for_each_picked(offsets, nodes, Tiers(), [](int node) { return node; }, visit);
}

// Runs work(add), whose calls of add(i, amount) come to deposit(i, amount) for i below `count`.
// A whole grid would queue at a few sums, so up to ROOM of them are first added within the block.
template <int ROOM, typename Deposit, typename Work>
__device__ void with_sums(i64 count, Deposit deposit, Work work) {
    __shared__ double sums[ROOM];
    const int held = count <= ROOM ? count : 0;
    for (int i = threadIdx.x; i < held; i += THREADS) sums[i] = 0;
    __syncthreads();
    work([&](i64 i, double amount) {
        if (amount == 0) return;
        if (held) atomicAdd(&sums[i], amount);
        else deposit(i, amount);
    });
    __syncthreads();
    for (int i = threadIdx.x; i < held; i += THREADS)
        if (sums[i] != 0) deposit(i, sums[i]);
}

template <typename Add>
__device__ void add_totals(Add add, int cluster, Totals amount) {
    add(3ll * cluster, amount.inner);
    add(3ll * cluster + 1, amount.volume);
    add(3ll * cluster + 2, amount.size);
}

// The order in which a hash table is searched for one of k clusters. It has a slot for each of
// them, or else more slots than it will hold clusters, so a search always ends.
struct Probe {
    int slots, k;

    // For at most this many distinct clusters.
    __device__ static Probe holding(i64 most, int k) {
        return {int(lesser<i64>(most + most / 2 + 1, k)), k};
    }

    __device__ int first(int cluster) const {
        return slots == k ? cluster : __umulhi(cluster * 0x9E3779B1u, slots);
    }

    __device__ int next(int slot) const { return slot + 1 == slots ? 0 : slot + 1; }
};
