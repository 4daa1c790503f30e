// Sweeps on Q, as gpumod/backend/reference/grouping.py spells them out.
//
// The work is a fixed row of phases, one a launch: START, then GROUPING_PHASES a sweep (each batch
// chooses, then moves; last the movers unsettle their neighbours). Once the nodes have settled,
// every phase returns at once. A team owns a node (levels.cuh), or a thread while the nodes move.
//
// Bytes: for each batch, every node's lead and last choice; for each chooser, its entries and a
// gathered label an entry; for each mover, the same again unless the next sweep is full.
#include "links.cuh"
#include "random.cuh"

constexpr int GROUPING_PHASES = 9;
static_assert(GROUPING_PHASES == 2 * BATCHES + 1);

// Up to this many volumes are added up within a block before it touches the grid's.
constexpr int BLOCK_VOLUMES = 768;

template <typename Offset>
struct Grouper {
    const Offset* offsets;
    const int* indices;
    const double* weights;
    const Totals* of_node;
    int nodes, k;
    double rate;
    u64 seed;
    const int* within;

    int* labels;
    double *volumes, *leads;
    Choice* choices;
    u64 *claimed, *moves;  // the spare slots taken in this batch, and the moves of each sweep
    int* spare_clusters;
    double* spare_weights;

    __device__ double weight(i64 entry) const { return weights ? weights[entry] : 1.0; }

    __device__ void start(const int* first_labels, const double* first_volumes, const bool* active,
                          int sweeps) const {
        for_each_index(nodes, [&](i64 node) {
            labels[node] = first_labels[node];
            leads[node] = !active || active[node] ? -1 : 0;
            choices[node] = {NONE, NONE};
        });
        for_each_index(k, [&](i64 cluster) { volumes[cluster] = first_volumes[cluster]; });
        for_each_index(sweeps, [&](i64 sweep) { moves[sweep] = 0; });
        if (thread_in_grid() == 0) *claimed = 0;
    }

    template <typename Lanes>
    __device__ void choose_for(int batch, Links links, int node, i64 begin, i64 end,
                               Lanes team) const {
        const int home = labels[node];
        const double volume = of_node[node].volume, pull = rate * volume;
        double home_link = 0;
        for (i64 entry = begin + team.lane(); entry < end; entry += team.size) {
            const int neighbour = indices[entry], cluster = labels[neighbour];
            if (within && within[neighbour] != within[node]) continue;
            if (cluster == home) home_link += weight(entry);
            else links.add(cluster, weight(entry));
        }
        team.sync();

        double gain = -infinity();
        int target = k;
        for (i64 slot = team.lane(); slot < links.probe.slots; slot += team.size) {
            const int cluster = links.clusters[slot];
            if (cluster == NONE) continue;
            const double joining = links.weights[slot] - pull * volumes[cluster];
            if (joining > gain || (joining == gain && cluster < target))
                gain = joining, target = cluster;
        }
        const double best = team.most(gain);
        target = team.least(gain == best ? target : k);
        const double stay = team.sum(home_link) - pull * (volumes[home] - volume);
        if (team.lane() > 0) return;
        leads[node] = double(i64(greater(stay - greater(best, 0.0), 0.0) / 2));
        if (best > stay) choices[node] = {batch, target};
    }

    __device__ void choose(int sweep, int turn, bool is_full) const {
        __shared__ int slot_clusters[BLOCK_SLOTS];
        __shared__ double slot_weights[BLOCK_SLOTS];
        const Tables tables = {k, slot_clusters, slot_weights,
                               spare_clusters, spare_weights, claimed};
        const auto pick = [&](int node) {
            const u64 word = random_word(seed, node + (u64(sweep) << 32));
            const bool is_its_turn = int((word >> 32) % BATCHES) == turn;
            return is_its_turn && (is_full || leads[node] < 0) ? node : int(NONE);
        };
        const auto visit = [&](int node, i64 begin, i64 end, auto team) {
            const Links links = tables.empty(end - begin, team);
            choose_for(sweep * BATCHES + turn, links, node, begin, end, team);
        };
        for_each_picked(offsets, nodes, tables.tiers(), pick, visit);
    }

    __device__ void move(int sweep, int turn) const {
        if (thread_in_grid() == 0) *claimed = 0;
        int moved = 0;
        const auto deposit = [&](i64 cluster, double amount) {
            atomicAdd(&volumes[cluster], amount);
        };
        with_sums<BLOCK_VOLUMES>(k, deposit, [&](auto add) {
            for_each_index(nodes, [&](i64 node) {
                const Choice choice = choices[node];
                if (choice.batch != sweep * BATCHES + turn) return;
                add(labels[node], -of_node[node].volume);
                add(choice.target, of_node[node].volume);
                labels[node] = choice.target;
                ++moved;
            });
        });
        moved = Team<THREADS>().sum(moved);
        if (threadIdx.x == 0 && moved) atomicAdd(&moves[sweep], u64(moved));
    }

    __device__ void unsettle(int sweep) const {
        const auto pick = [&](int node) {
            return choices[node].batch >= sweep * BATCHES ? node : int(NONE);
        };
        const auto visit = [&](int node, i64 begin, i64 end, auto team) {
            for (i64 entry = begin + team.lane(); entry < end; entry += team.size)
                if (labels[indices[entry]] != labels[node])
                    atomicAdd(&leads[indices[entry]], -weight(entry));
        };
        for_each_picked(offsets, nodes, Tiers(), pick, visit);
    }
};

// Runs one phase. Everything from `labels` on is uninitialised before START. `counts` has a number
// for the kernel's own use, and then the moves of each sweep. The spare arrays have room for the
// tables of all rows that outgrow a block.
template <typename Offset>
__global__ void __launch_bounds__(THREADS, 4)
group_nodes(const Offset* offsets, int nodes, const int* indices, NULLABLE const double* weights,
            const double* node_totals, const int* first_labels, const double* first_volumes, int k,
            double rate, u64 seed, int sweeps, int full_sweeps, double settled,
            NULLABLE const int* within, NULLABLE const bool* active,
            int* labels, double* volumes, double* leads, int* choices, u64* counts,
            NULLABLE int* spare_clusters, NULLABLE double* spare_weights, int phase) {
    u64* const moves = counts + 1;
    const Grouper<Offset> grouper = {
        offsets, indices, weights, reinterpret_cast<const Totals*>(node_totals), nodes, k,
        rate, seed, within, labels, volumes, leads, reinterpret_cast<Choice*>(choices),
        counts, moves, spare_clusters, spare_weights};
    if (phase == START) return grouper.start(first_labels, first_volumes, active, sweeps);

    const int sweep = phase / GROUPING_PHASES, step = phase % GROUPING_PHASES;
    const int ended = step == 2 * BATCHES ? sweep : sweep - 1;  // the last sweep with all its moves
    if (ended >= 0 && moves[ended] <= settled * moves[0]) return;
    if (step == 2 * BATCHES) grouper.unsettle(sweep);
    else if (step % 2) grouper.move(sweep, step / 2);
    else grouper.choose(sweep, step / 2, 0 < sweep && sweep < full_sweeps);
}
