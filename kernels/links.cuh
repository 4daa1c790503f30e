// What both kinds of local moving share: the batches, and the hash table in which a team sums one
// node's weight to each cluster.
#pragma once
#include "levels.cuh"

constexpr int BATCHES = 4;
constexpr int START = -1;  // the phase before the first sweep's

// A node's last choice of another cluster, and the batch in which it made it.
struct alignas(8) Choice {
    int batch, target;
};

// A block's hash slots in shared memory, of which each team has its share.
constexpr int BLOCK_SLOTS = 2048;

struct Links {
    int* clusters;
    double* weights;
    Probe probe;

    __device__ void add(int cluster, double weight) const {
        int slot = probe.first(cluster);
        for (;; slot = probe.next(slot)) {
            const int found = atomicCAS(&clusters[slot], NONE, cluster);
            if (found == NONE || found == cluster) break;
        }
        atomicAdd(&weights[slot], weight);
    }

    __device__ double to(int cluster) const {
        int slot = probe.first(cluster);
        while (clusters[slot] != cluster && clusters[slot] != NONE) slot = probe.next(slot);
        return weights[slot];
    }
};

// Where the tables for k clusters lie: in a block's slots, or in spare ones for a hub.
struct Tables {
    int k;
    int* block_clusters;
    double* block_weights;
    int* spare_clusters;
    double* spare_weights;
    u64* claimed;  // of the spare slots

    // A row goes to the smallest team whose slots are sure to be enough.
    __device__ Tiers tiers() const {
        const auto longest = [&](int lanes, int wanted) {
            const int slots = BLOCK_SLOTS / THREADS * lanes;
            return k <= slots ? wanted : (slots - 1) * 2 / 3;
        };
        return {longest(ROW_LANES, Tiers().light), longest(WARP, Tiers().medium)};
    }

    template <typename Lanes>
    __device__ Links empty(i64 degree, Lanes team) const {
        constexpr int share = BLOCK_SLOTS / THREADS * Lanes::size;
        const int first = threadIdx.x / Lanes::size * share;
        Links links = {block_clusters + first, block_weights + first, Probe::holding(degree, k)};
        team.sync();  // the rows before this one are done with the slots
        if (Lanes::is_block && links.probe.slots > share) {
            const u64 slots = links.probe.slots;
            const u64 start = team.sum(team.lane() == 0 ? atomicAdd(claimed, slots) : 0);
            links.clusters = spare_clusters + start;
            links.weights = spare_weights + start;
        }
        for (i64 slot = team.lane(); slot < links.probe.slots; slot += team.size)
            links.clusters[slot] = NONE, links.weights[slot] = 0;
        team.sync();
        return links;
    }
};
