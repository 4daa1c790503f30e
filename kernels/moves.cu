// Vertex moves: where each node would go, and the clusters' totals once some have gone.
//
// A team owns a node (rows.cuh). Every weight is a whole number and their sum is below 2^53, so
// atomic additions are exact and their order does not matter. Gains are computed in the order of
// the NumPy twin, so that both devices choose the same moves.
//
// Bytes: for each awake or moved node, its entries once and a gathered label an entry, or two.
#include "rows.cuh"

// The slots that a block has in shared memory: 64 for each light row, or all for one heavy row.
constexpr int BLOCK_SLOTS = 2048;
constexpr int TEAM_SLOTS = BLOCK_SLOTS / BLOCK_ROWS;
constexpr int VACANT = -1;

// One node's weight to each cluster, by open addressing. There is a slot for each of the k
// clusters, or else there are more slots than neighbours, so a probe always ends.
struct Links {
    int* clusters;
    double* weights;
    int slots, k;

    __device__ int first_slot(int cluster) const {
        return slots == k ? cluster : __umulhi(cluster * 0x9E3779B1u, slots);
    }

    __device__ int next_slot(int slot) const { return slot + 1 == slots ? 0 : slot + 1; }

    __device__ void add(int cluster, double weight) const {
        int slot = first_slot(cluster);
        for (;; slot = next_slot(slot)) {
            const int found = atomicCAS(&clusters[slot], VACANT, cluster);
            if (found == VACANT || found == cluster) break;
        }
        atomicAdd(&weights[slot], weight);
    }

    __device__ double to(int cluster) const {
        int slot = first_slot(cluster);
        while (clusters[slot] != cluster && clusters[slot] != VACANT) slot = next_slot(slot);
        return weights[slot];
    }
};

// `wishes` holds the labels on entry. A row whose table outgrows shared memory claims
// min(2 degree, k) slots of the spare arrays; `claimed` counts those and is zero on entry.
// Four blocks a multiprocessor leave a thread 64 registers, so that none spills.
template <typename Offset>
__global__ void __launch_bounds__(THREADS, 4)
best_moves(const Offset* offsets, int nodes, const int* indices, NULLABLE const double* weights,
           const double* node_inner, const double* node_volume, const double* node_size,
           const double* inner, const double* volume, const double* size, int k,
           const int* labels, const bool* awake, bool anywhere,
           double total, double constant, double per_volume, double per_node, double sign,
           double margin, NULLABLE int* spare_clusters, NULLABLE double* spare_weights,
           NULLABLE u64* claimed, int* wishes) {
    __shared__ int slot_clusters[BLOCK_SLOTS];
    __shared__ double slot_weights[BLOCK_SLOTS];

    const auto term = [&](double inside, double degrees, double members) {
        const double penalty = constant + per_volume * degrees + per_node * members;
        return sign * (inside - degrees * degrees / total) / (penalty == 0 ? 1.0 : penalty);
    };
    const auto term_now = [&](int c) { return term(inner[c], volume[c], size[c]); };
    // What the cluster's term gains once the node has joined it (way = 1) or left it (way = -1).
    const auto change = [&](int node, int c, double link, double way) {
        return term(inner[c] + way * (2 * link + node_inner[node]),
                    volume[c] + way * node_volume[node], size[c] + way * node_size[node]) -
               term_now(c);
    };

    const auto choose = [&](int node, i64 begin, i64 end, auto team) {
        if (!awake[node]) return;
        const int home = labels[node], lane = team.lane();

        Links links = {slot_clusters, slot_weights, int(lesser<i64>(2 * (end - begin), k)), k};
        if constexpr (decltype(team)::is_block) {
            team.sync();  // the rows before this one are done with the slots
            if (links.slots > BLOCK_SLOTS) {
                const u64 start = team.sum(lane == 0 ? atomicAdd(claimed, u64(links.slots)) : 0);
                links.clusters = spare_clusters + start;
                links.weights = spare_weights + start;
            }
        } else {
            links.clusters += threadIdx.x / ROW_LANES * TEAM_SLOTS;
            links.weights += threadIdx.x / ROW_LANES * TEAM_SLOTS;
            links.slots = greater(1, lesser(links.slots, int(TEAM_SLOTS)));
        }
        for (i64 slot = lane; slot < links.slots; slot += team.size)
            links.clusters[slot] = VACANT, links.weights[slot] = 0;
        team.sync();

        // Most neighbours are at home. Summing those in a register spares the atomics a queue.
        double home_link = 0;
        for (i64 entry = begin + lane; entry < end; entry += team.size) {
            const int cluster = labels[indices[entry]];
            const double weight = weights ? weights[entry] : 1.0;
            if (cluster == home) home_link += weight;
            else links.add(cluster, weight);
        }
        team.sync();

        double gain = -infinity();
        int target = k;
        for (i64 i = lane; i < (anywhere ? k : links.slots); i += team.size) {
            const int cluster = anywhere ? int(i) : links.clusters[i];
            if (cluster == VACANT || cluster == home) continue;
            const double link = anywhere ? links.to(cluster) : links.weights[i];
            const double joining = change(node, cluster, link, 1);
            if (joining > gain || (joining == gain && cluster < target))
                gain = joining, target = cluster;
        }
        const double best = team.most(gain);
        if (best == -infinity()) return;
        target = team.least(gain == best ? target : k);
        home_link = team.sum(home_link);

        if (lane == 0 && best + change(node, home, home_link, -1) >
                             margin * (fabs(term_now(home)) + fabs(term_now(target))))
            wishes[node] = target;
    };
    // With many clusters, a light row fills at most three quarters of its slots.
    for_each_row(offsets, nodes, choose, k <= TEAM_SLOTS ? LIGHT_ROW : TEAM_SLOTS * 3 / 4);
}

// The totals are those under `before` on entry, and `woken` is false.
template <typename Offset>
__global__ void __launch_bounds__(THREADS)
apply_moves(const Offset* offsets, int nodes, const int* indices, NULLABLE const double* weights,
            const double* node_inner, const double* node_volume, const double* node_size,
            double* inner, double* volume, double* size,
            const int* before, const int* after, bool* woken) {
    for_each_row(offsets, nodes, [&](int node, i64 begin, i64 end, auto team) {
        const int from = before[node], to = after[node];
        if (from == to) return;
        double lost = 0, won = 0;
        for (i64 entry = begin + team.lane(); entry < end; entry += team.size) {
            const int neighbour = indices[entry], was = before[neighbour], now = after[neighbour];
            // An edge counts from both ends. A neighbour that moved too adds its own end itself.
            const double weight = (weights ? weights[entry] : 1.0) * (was == now ? 2 : 1);
            if (was == from) lost += weight;
            if (now == to) won += weight;
            woken[neighbour] = true;
        }
        lost = team.sum(lost);
        won = team.sum(won);
        if (team.lane() > 0) return;
        atomicAdd(&inner[from], -(node_inner[node] + lost));
        atomicAdd(&inner[to], node_inner[node] + won);
        atomicAdd(&volume[from], -node_volume[node]);
        atomicAdd(&volume[to], node_volume[node]);
        atomicAdd(&size[from], -node_size[node]);
        atomicAdd(&size[to], node_size[node]);
    });
}
