// The passes that refine parts of bounded size, as gpumod/backend/reference/parts.py spells them out.
//
// A team owns a node (levels.cuh), and writes only that node's figures. The spare arrays have room
// for the tables of all rows that outgrow a block, and `claimed` is zero on entry.
//
// Bytes: for each node that may move, its entries and a gathered label an entry. Confirming reads
// only the rows of the nodes that propose, with up to three gathers an entry.
#include "links.cuh"
#include "random.cuh"

// As in gpumod/backend/contract/parts.py.
constexpr int BUCKETS = 64;
constexpr int BUCKET_SHIFT = 51;
constexpr int LOWEST_BUCKET = 2030;

// The other part to which a node has most weight, or NONE; that weight; and the node's at home.
struct Best {
    int part;
    double link, home;
};

// Calls found(node, best) on one thread, for each node that is picked. Only the parts for which
// has_room(node, part) holds are tried, and a tie goes to the least part ^ node.
template <typename Offset, typename Pick, typename HasRoom, typename Found>
__device__ void find_best_parts(const Offset* offsets, int nodes, const int* indices,
                                const double* weights, const int* labels, Tables tables, Pick pick,
                                HasRoom has_room, Found found) {
    __shared__ int slot_clusters[BLOCK_SLOTS];
    __shared__ double slot_weights[BLOCK_SLOTS];
    tables.block_clusters = slot_clusters, tables.block_weights = slot_weights;
    const auto visit = [&](int node, i64 begin, i64 end, auto team) {
        const Links links = tables.empty(end - begin, team);
        const int own = labels[node];
        double home = 0, link = 0;
        for (i64 entry = begin + team.lane(); entry < end; entry += team.size) {
            const int part = labels[indices[entry]];
            const double weight = weights ? weights[entry] : 1.0;
            if (part == own) home += weight;
            else links.add(part, weight);
        }
        team.sync();

        unsigned rank = ~0u;
        for (int slot = team.lane(); slot < links.probe.slots; slot += team.size) {
            const int part = links.clusters[slot];
            if (part == NONE || !has_room(node, part)) continue;
            const double its = links.weights[slot];
            if (its > link || (its == link && unsigned(part ^ node) < rank))
                link = its, rank = part ^ node;
        }
        const double most = team.most(link);
        rank = team.least(link == most ? rank : ~0u);
        home = team.sum(home);
        if (team.lane() == 0) found(node, Best{most > 0 ? int(rank) ^ node : NONE, most, home});
    };
    for_each_picked(offsets, nodes, tables.tiers(), pick, visit);
}

// A node proposes its best part if its weight there is at least `share` of its weight at home.
template <typename Offset>
__global__ void __launch_bounds__(THREADS)
propose_moves(const Offset* offsets, int nodes, const int* indices, NULLABLE const double* weights,
              const int* labels, int k, NULLABLE int* spare_clusters,
              NULLABLE double* spare_weights, NULLABLE u64* claimed, const bool* locked,
              double share, int* targets, double* gains) {
    const auto pick = [&](int node) {
        targets[node] = NONE, gains[node] = 0;
        return locked[node] ? int(NONE) : node;
    };
    const auto found = [&](int node, Best best) {
        if (best.link >= share * best.home)
            targets[node] = best.part, gains[node] = best.link - best.home;
    };
    find_best_parts(offsets, nodes, indices, weights, labels,
                    {k, nullptr, nullptr, spare_clusters, spare_weights, claimed}, pick,
                    [](int, int) { return true; }, found);
}

// `moved` gets the labels after each proposal that loses nothing once the better ones are made.
template <typename Offset>
__global__ void __launch_bounds__(THREADS)
confirm_moves(const Offset* offsets, int nodes, const int* indices, NULLABLE const double* weights,
              const int* labels, const int* targets, const double* gains, int* moved) {
    const auto pick = [&](int node) {
        moved[node] = labels[node];
        return targets[node] == NONE ? int(NONE) : node;
    };
    for_each_picked(offsets, nodes, Tiers(), pick, [&](int node, i64 begin, i64 end, auto team) {
        const int source = labels[node], target = targets[node];
        const double gain = gains[node];
        double after = 0;
        for (i64 entry = begin + team.lane(); entry < end; entry += team.size) {
            const int other = indices[entry];
            const bool is_first = targets[other] != NONE &&
                                  (gains[other] > gain || (gains[other] == gain && other < node));
            const int part = (is_first ? targets : labels)[other];
            after += (weights ? weights[entry] : 1.0) * ((part == target) - (part == source));
        }
        after = team.sum(after);
        if (team.lane() == 0 && after >= 0) moved[node] = target;
    });
}

// The first part at which the running sum `lots` passes a random number below its total.
__device__ inline int drawn_part(const i64* lots, int k, u64 word) {
    const i64 lot = word % u64(lots[k - 1]);
    int low = 0, high = k - 1;
    while (low < high) {
        const int middle = low + (high - low) / 2;
        if (lots[middle] > lot) high = middle;
        else low = middle + 1;
    }
    return low;
}

// Each node that its part can spare offers to move. `buckets` is written only for those that do.
template <typename Offset>
__global__ void __launch_bounds__(THREADS)
offer_moves(const Offset* offsets, int nodes, const int* indices, NULLABLE const double* weights,
            const int* labels, int k, NULLABLE int* spare_clusters, NULLABLE double* spare_weights,
            NULLABLE u64* claimed, const double* node_totals, const double* spare,
            const double* room, const i64* lots, u64 seed, double scale, int* targets,
            int* buckets) {
    const Totals* own = reinterpret_cast<const Totals*>(node_totals);
    const auto pick = [&](int node) {
        targets[node] = NONE;
        return own[node].size <= spare[labels[node]] ? node : int(NONE);
    };
    const auto has_room = [&](int node, int part) { return own[node].size <= room[part]; };
    const auto found = [&](int node, Best best) {
        const int part = best.part != NONE ? best.part : drawn_part(lots, k, random_word(seed, node));
        if (!has_room(node, part)) return;
        const double loss = (best.home - best.link) * scale / own[node].size;
        const int octaves = int(__double_as_longlong(fabs(loss)) >> BUCKET_SHIFT) - LOWEST_BUCKET;
        const int steps = lesser(greater(octaves, 0), BUCKETS / 2 - 1);
        targets[node] = part, buckets[node] = BUCKETS / 2 + (loss < 0 ? -steps : steps);
    };
    find_best_parts(offsets, nodes, indices, weights, labels,
                    {k, nullptr, nullptr, spare_clusters, spare_weights, claimed}, pick, has_room,
                    found);
}
