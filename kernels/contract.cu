// The totals of a level's clusters, and the level that they make.
//
// Each cluster has a hash table of the clusters that it is linked to, and the tables lie end to
// end. Their filled slots, counted off, are the entries of the new level. A team owns a node
// (levels.cuh) and not a cluster, so the work is shared evenly however large a cluster is.
//
// Bytes: the entries three times, with a gathered label each; two searches for an entry that
// leaves its cluster; and at most one and a half slots for such an entry.
#include "levels.cuh"

constexpr int VACANT = 2147483647;

// The sums that a block adds up before it touches the grid's: 32 KB.
constexpr int BLOCK_SUMS = 4096;

// `sums` is zero on entry. It gets the k rows of totals and then, if `count_crossing`, the number
// of entries that leave each cluster.
template <typename Offset>
__global__ void __launch_bounds__(THREADS)
tally(const Offset* offsets, int nodes, const int* indices, NULLABLE const double* weights,
      const double* node_totals, const int* labels, int k, bool count_crossing, double* sums) {
    const auto deposit = [&](i64 i, double amount) { atomicAdd(&sums[i], amount); };
    with_sums<BLOCK_SUMS>((3ll + count_crossing) * k, deposit, [&](auto add) {
        for_each_node(offsets, nodes, [&](int node, i64 begin, i64 end, auto team) {
            const int cluster = labels[node];
            double inside = 0;
            int crossing = 0;
            for (i64 entry = begin + team.lane(); entry < end; entry += team.size) {
                if (labels[indices[entry]] == cluster) inside += weights ? weights[entry] : 1.0;
                else ++crossing;
            }
            inside = team.sum(inside);
            if (count_crossing) crossing = team.sum(crossing);
            if (team.lane() > 0) return;
            const Totals own = reinterpret_cast<const Totals*>(node_totals)[node];
            add_totals(add, cluster, {own.inner + inside, own.volume, own.size});
            if (count_crossing) add(3ll * k + cluster, crossing);
        });
    });
}

// The 2k + 1 numbers whose running sums are a Plan: a zero, whether each cluster is in use, and
// the slots that each needs. A thread owns a cluster.
__global__ void __launch_bounds__(THREADS) size_tables(const double* sums, int k, i64* steps) {
    const i64 cluster = thread_in_grid();
    if (cluster >= k) return;
    if (cluster == 0) steps[0] = 0;
    const i64 crossing = i64(sums[3ll * k + cluster]);
    steps[1 + cluster] = reinterpret_cast<const Totals*>(sums)[cluster].size > 0;
    steps[1 + cluster + k] = crossing ? Probe::holding(crossing, k).slots : 0;
}

struct Plan {
    const i64* sums;
    int k;

    // A cluster's node in the new level. That of "cluster" k is the number of nodes.
    __device__ int place(i64 cluster) const { return int(sums[cluster]); }
    __device__ bool uses(i64 cluster) const { return sums[cluster + 1] > sums[cluster]; }
    __device__ i64 first_slot(i64 cluster) const { return sums[k + cluster] - sums[k]; }

    __device__ Probe probe(i64 cluster) const {
        return {int(sums[k + cluster + 1] - sums[k + cluster]), k};
    }
};

// Calls visit(entry, other, first_slot, probe) for each entry that leads to another cluster, with
// the table of its own.
template <typename Offset, typename Visit>
__device__ void for_each_crossing(const Offset* offsets, int nodes, const int* indices,
                                  const int* labels, Plan plan, Visit visit) {
    for_each_node(offsets, nodes, [&](int node, i64 begin, i64 end, auto team) {
        const int cluster = labels[node];
        const i64 first_slot = plan.first_slot(cluster);
        const Probe probe = plan.probe(cluster);
        for (i64 entry = begin + team.lane(); entry < end; entry += team.size) {
            const int other = labels[indices[entry]];
            if (other != cluster) visit(entry, other, first_slot, probe);
        }
    });
}

// `tables` is VACANT on entry. A slot keeps the lowest cluster that reaches it and sends the other
// one on, so a table ends up the same in whatever order it is filled, and so do the new columns.
// A slot only ever falls, which makes a stale read of it safe.
template <typename Offset>
__global__ void __launch_bounds__(THREADS)
fill_tables(const Offset* offsets, int nodes, const int* indices, const int* labels,
            const i64* plan, int k, int* tables) {
    const auto insert = [&](i64, int cluster, i64 first_slot, Probe probe) {
        int* const table = tables + first_slot;
        for (int slot = probe.first(cluster); cluster != VACANT; slot = probe.next(slot)) {
            int found = table[slot];
            if (found > cluster) found = atomicMin(&table[slot], cluster);
            if (found == cluster) return;
            cluster = greater(cluster, found);
        }
    };
    for_each_crossing(offsets, nodes, indices, labels, {plan, k}, insert);
}

// `ranks` counts the filled slots up to and including each. `new_weights` is zero on entry.
template <typename Offset, typename Rank>
__global__ void __launch_bounds__(THREADS)
write_level(const Offset* offsets, int nodes, const int* indices, NULLABLE const double* weights,
            const int* labels, const double* totals, const i64* plan_sums, int k, const int* tables,
            const Rank* ranks, i64 new_entries, Rank* new_offsets, int* new_indices,
            double* new_weights, double* new_totals, int* groups) {
    const Plan plan = {plan_sums, k};
    for_each_index(nodes, [&](i64 node) { groups[node] = plan.place(labels[node]); });
    for_each_index(k + 1ll, [&](i64 cluster) {
        if (cluster < k && !plan.uses(cluster)) return;
        const i64 slot = plan.first_slot(cluster), place = plan.place(cluster);
        new_offsets[place] = slot ? ranks[slot - 1] : 0;
        for (int column = 0; column < 3 && cluster < k; ++column)
            new_totals[3 * place + column] = totals[3 * cluster + column];
    });
    for_each_index(plan.first_slot(k), [&](i64 slot) {
        if (tables[slot] != VACANT) new_indices[ranks[slot] - 1] = plan.place(tables[slot]);
    });

    const auto deposit = [&](i64 i, double amount) { atomicAdd(&new_weights[i], amount); };
    with_sums<BLOCK_SUMS>(new_entries, deposit, [&](auto add) {
        const auto add_weight = [&](i64 entry, int cluster, i64 first_slot, Probe probe) {
            int slot = probe.first(cluster);
            while (tables[first_slot + slot] != cluster) slot = probe.next(slot);
            add(ranks[first_slot + slot] - 1, weights ? weights[entry] : 1.0);
        };
        for_each_crossing(offsets, nodes, indices, labels, plan, add_weight);
    });
}
