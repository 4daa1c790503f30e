// Local moving, as gpumod/backend/reference/moves.py spells it out, with its loop on the GPU.
//
// The work is a fixed row of phases: START, then SWEEP_PHASES a sweep (each batch chooses, then
// moves; last the sweep is judged), then a last one that undoes a bad final sweep. All blocks must
// end a phase before any begins the next, so a grid runs one phase a launch, and a lone block runs
// as many as it is given. Once the nodes have settled, every phase returns at once.
//
// A team owns a node (levels.cuh). Active nodes and movers are kept in lists, so any other node
// costs nothing. The lists are in no fixed order, and nothing depends on it. Gains are computed in
// the reference's order of operations, so that both choose the same moves.
//
// Under a cap, a batch's choices may oversubscribe a cluster. The state then says so, and before the
// moves are made the host has the applicants sorted, and withdraws the choices of those that lose.
//
// Bytes: for each chooser, its entries and a gathered label an entry; for each mover, its entries
// and three gathers an entry; for each sweep, the totals four times.
#include "links.cuh"
#include "random.cuh"

constexpr int SWEEP_PHASES = 9;
static_assert(SWEEP_PHASES == 2 * BATCHES + 1);

// Up to this many clusters, the last block to make a sweep's moves also judges the sweep, and the
// phase that would do so needs no launch.
constexpr int FEW_CLUSTERS = 2048;

// The sums that a block adds up, and the nodes that it lists, before it touches the grid's.
constexpr int BLOCK_SUMS = 768;
constexpr int BLOCK_LIST = 1024;

// The host reads the first two, and under a cap the first eight.
struct State {
    int settled, active;
    int oversubscribed;  // the last batch in which a cluster was, counted from 1
    int movers, batch_ends[BATCHES];
    int side;  // which of the two lists of nodes is the active one; the other is the next sweep's
    int activated, last_movers;
    int moved, undone, halvings, arrived;
    u64 claimed;  // spare slots, in this batch
    double gained;
};
constexpr int STATE_BYTES = 80;
static_assert(sizeof(State) == STATE_BYTES);

// A call, since its logarithms would be written out a dozen times.
__device__ __noinline__ double likelihood_term(Totals of, double expected, double half_edges,
                                               double cost) {
    if (of.size <= 0) return 0;
    const double surprise =
        of.inner > expected ? of.inner * log(of.inner / expected) - of.inner + expected : 0;
    return half_edges * surprise + lgamma(of.size + 1) - cost;
}

// Modularity or Likelihood of gpumod/backend/contract/moves.py.
struct Objective {
    bool likelihood;
    double rate, factor, constant, per_volume, per_node;

    // With a constant penalty, a node's gain is linear in its weight to a cluster. Else this is 0.
    __device__ double slope() const {
        return likelihood || per_volume != 0 || per_node != 0 ? 0 : 2 * factor / constant;
    }

    __device__ double term(Totals of) const {
        const double expected = rate * of.volume * of.volume;
        if (likelihood) return likelihood_term(of, expected, factor, constant);
        const double penalty = constant + per_volume * of.volume + per_node * of.size;
        return factor * (of.inner - expected) / (penalty == 0 ? 1.0 : penalty);
    }

    // What a cluster's term gains once a node has joined it (way = 1) or left it (way = -1).
    // A linear one leaves out the node's own term, which it takes along.
    __device__ double change(Totals of, Totals node, double link, double way, double slope) const {
        const double others = way > 0 ? of.volume : of.volume - node.volume;
        if (slope != 0) return way * slope * (link - rate * node.volume * others);
        return term({of.inner + way * (node.inner + 2 * link), of.volume + way * node.volume,
                     of.size + way * node.size}) - term(of);
    }
};

// Runs work(append), whose calls of append(node) lengthen a list. A block claims its room at once.
template <typename Work>
__device__ void with_list(int* list, int* length, Work work) {
    __shared__ int staged[BLOCK_LIST], count, start;
    if (threadIdx.x == 0) count = 0;
    __syncthreads();
    work([&](int node) {
        const int place = atomicAdd(&count, 1);
        if (place < BLOCK_LIST) staged[place] = node;
        else list[atomicAdd(length, 1)] = node;
    });
    __syncthreads();
    const int held = lesser(count, int(BLOCK_LIST));
    if (threadIdx.x == 0 && held) start = atomicAdd(length, held);
    __syncthreads();
    for (int i = threadIdx.x; i < held; i += THREADS) list[start + i] = staged[i];
}

// True in the one block that gets here last, which then sees all that the others wrote.
__device__ inline bool is_last_block(int* arrived) {
    __threadfence();
    __syncthreads();
    const int before = Team<THREADS>().sum(threadIdx.x == 0 ? atomicAdd(arrived, 1) : 0);
    if (before + 1 < int(gridDim.x)) return false;
    if (threadIdx.x == 0) *arrived = 0;
    __threadfence();
    __syncthreads();
    return true;
}

struct Labelling {
    int* labels;
    Totals* totals;
};

// Batches are numbered through all sweeps, and marks carry such a number, so none is ever cleared.
template <typename Offset>
struct Mover {
    const Offset* offsets;
    const int* indices;
    const double* weights;
    const Totals* of_node;
    int nodes, k;

    Objective objective;
    u64 seed;
    double settled, margin;
    bool anywhere, may_empty;
    const int* within;
    const double* min_gain;
    double cap;

    State* state;
    Labelling now, kept;  // the second as the sweep found it
    int *node_lists, *mover_lists;  // two of each
    Choice* choices;
    int* activated_in;  // the last sweep that activated each node
    double* leaving;  // the size that would leave each cluster in this batch
    int* held_in;  // the last batch in which that was all of it
    double *arriving, *gains;  // under a cap: the size that would join each cluster, and for what
    int* spare_clusters;
    double *spare_weights, *partial;

    __device__ int* active_list() const { return node_lists + i64(nodes) * state->side; }
    __device__ int* activated_list() const { return node_lists + i64(nodes) * !state->side; }
    __device__ int* mover_list(int sweep) const { return mover_lists + i64(nodes) * (sweep & 1); }
    __device__ double weight(i64 entry) const { return weights ? weights[entry] : 1.0; }

    __device__ bool is_first_to_activate(int node, int sweep) const {
        return activated_in[node] != sweep && atomicExch(&activated_in[node], sweep) != sweep;
    }

    __device__ void start(const int* labels, const Totals* totals) const {
        for_each_index(nodes, [&](i64 node) {
            now.labels[node] = kept.labels[node] = labels[node];
            node_lists[node] = int(node);
            choices[node] = {NONE, NONE};
            activated_in[node] = NONE;
        });
        for_each_index(k, [&](i64 cluster) {
            now.totals[cluster] = totals[cluster];
            leaving[cluster] = 0;
            held_in[cluster] = NONE;
            if (arriving) arriving[cluster] = 0;
        });
        if (thread_in_grid() == 0) *state = {0, nodes};
    }

    // Keeps the sweep before this one or undoes it. Returns the labelling that was right already.
    __device__ Labelling reconcile(int sweep) const {
        const Labelling right = state->undone ? kept : now, stale = state->undone ? now : kept;
        const int* movers = mover_list(sweep + 1);
        for_each_index(state->last_movers,
                       [&](i64 i) { stale.labels[movers[i]] = right.labels[movers[i]]; });
        for_each_index(k, [&](i64 cluster) { stale.totals[cluster] = right.totals[cluster]; });
        return right;
    }

    // The cluster that the node alone should move to, or NONE. Only lane 0's answer counts.
    template <typename Lanes>
    __device__ int best_move(Labelling frozen, Links links, int node, i64 begin, i64 end,
                             Lanes team) const {
        const int home = frozen.labels[node];
        const Totals own = of_node[node];

        // Most neighbours are at home. Summing those in a register spares the atomics a queue.
        double home_link = 0;
        for (i64 entry = begin + team.lane(); entry < end; entry += team.size) {
            const int neighbour = indices[entry], cluster = frozen.labels[neighbour];
            if (within && within[neighbour] != within[node]) continue;
            if (cluster == home) home_link += weight(entry);
            else links.add(cluster, weight(entry));
        }
        team.sync();

        const double slope = objective.slope();
        double gain = -infinity();
        int target = k;
        for (i64 i = team.lane(); i < (anywhere ? k : links.probe.slots); i += team.size) {
            const int cluster = anywhere ? int(i) : links.clusters[i];
            if (cluster == NONE || cluster == home) continue;
            if (arriving && frozen.totals[cluster].size + own.size > cap) continue;
            const double link = anywhere ? links.to(cluster) : links.weights[i];
            const double joining = objective.change(frozen.totals[cluster], own, link, 1, slope);
            if (joining > gain || (joining == gain && cluster < target))
                gain = joining, target = cluster;
        }
        const double best = team.most(gain);
        if (best == -infinity()) return NONE;
        target = team.least(gain == best ? target : k);
        home_link = team.sum(home_link);
        if (team.lane() > 0) return NONE;

        const Totals from = frozen.totals[home], to = frozen.totals[target];
        const double needed =
            margin * (slope != 0 ? fabs(slope) * own.volume
                                 : fabs(objective.term(from)) + fabs(objective.term(to)));
        gain = best + objective.change(from, own, home_link, -1, slope);
        if (gains) gains[node] = gain;
        return gain > needed + (min_gain ? min_gain[node] : 0) ? target : NONE;
    }

    __device__ void choose(int sweep, int turn) const {
        __shared__ int slot_clusters[BLOCK_SLOTS];
        __shared__ double slot_weights[BLOCK_SLOTS];
        const Labelling frozen = turn == 0 ? reconcile(sweep) : now;
        const int batch = sweep * BATCHES + turn;
        const int* active = active_list();
        const u64 sits_out = (1ull << lesser(state->halvings, 31)) - 1;

        const auto pick = [&](int i) {
            const int node = active[i];
            const u64 word = random_word(seed, node + (u64(sweep) << 32));
            if (int((word >> 32) % BATCHES) != turn) return int(NONE);
            if (word & sits_out) {
                if (is_first_to_activate(node, sweep))
                    activated_list()[atomicAdd(&state->activated, 1)] = node;
                return int(NONE);
            }
            const bool may_leave =
                may_empty || frozen.totals[frozen.labels[node]].size > of_node[node].size;
            return may_leave ? node : int(NONE);
        };
        const auto count_leaving = [&](i64 cluster, double size) {
            if (atomicAdd(&leaving[cluster], size) + size == frozen.totals[cluster].size)
                held_in[cluster] = batch;
        };
        const auto apply = [&](int cluster, double size) {
            if (frozen.totals[cluster].size + atomicAdd(&arriving[cluster], size) + size > cap)
                state->oversubscribed = batch + 1;
        };
        const Tables tables = {k, slot_clusters, slot_weights,
                               spare_clusters, spare_weights, &state->claimed};

        with_list(mover_list(sweep), &state->movers, [&](auto append) {
            with_sums<BLOCK_SUMS / 3>(k, count_leaving, [&](auto leave) {
                const auto visit = [&](int node, i64 begin, i64 end, auto team) {
                    const Links links = tables.empty(end - begin, team);
                    const int target = best_move(frozen, links, node, begin, end, team);
                    if (target == NONE) return;
                    choices[node] = {batch, target};
                    append(node);
                    if (!may_empty) leave(frozen.labels[node], of_node[node].size);
                    if (arriving) apply(target, of_node[node].size);
                };
                for_each_picked(offsets, state->active, tables.tiers(), pick, visit);
            });
        });
    }

    // A node moves at most once a sweep, so where a mover comes from is its kept label.
    template <typename Add, typename Activate, typename Lanes>
    __device__ void move(int batch, Add add, Activate activate, int node, i64 begin, i64 end,
                         Lanes team) const {
        const int from = kept.labels[node], to = choices[node].target;
        double lost = 0, won = 0;
        for (i64 entry = begin + team.lane(); entry < end; entry += team.size) {
            const int neighbour = indices[entry];
            const Choice choice = choices[neighbour];
            const int was = (choice.batch == batch ? kept.labels : now.labels)[neighbour];
            const bool moves = choice.batch == batch && held_in[was] != batch;
            const int is = moves ? choice.target : was;
            // An edge counts from both ends. A neighbour that moves too sees to its own end.
            const double both = weight(entry) * (moves ? 1 : 2);
            if (was == from) lost += both;
            if (is == to) won += both;
            if (is != to || anywhere) activate(neighbour);
        }
        lost = team.sum(lost);
        won = team.sum(won);
        if (team.lane() > 0) return;
        const Totals own = of_node[node];
        add_totals(add, from, {-(own.inner + lost), -own.volume, -own.size});
        add_totals(add, to, {own.inner + won, own.volume, own.size});
        now.labels[node] = to;
    }

    __device__ void make_moves(int sweep, int turn) const {
        const int batch = sweep * BATCHES + turn;
        const int first = turn ? state->batch_ends[turn - 1] : 0, count = state->movers - first;
        const int* movers = mover_list(sweep) + first;
        if (thread_in_grid() == 0) state->batch_ends[turn] = state->movers, state->claimed = 0;
        if (count == 0) return;

        bool moved = false;
        double* const totals = &now.totals->inner;
        const auto deposit = [&](i64 i, double amount) { atomicAdd(&totals[i], amount); };
        with_list(activated_list(), &state->activated, [&](auto append) {
            const auto activate = [&](int node) {
                if (is_first_to_activate(node, sweep)) append(node);
            };
            const auto pick = [&](int i) {
                const int node = movers[i], home = kept.labels[node];
                if (!may_empty) leaving[home] = 0;
                if (arriving) arriving[choices[node].target] = 0;
                if (held_in[home] != batch && choices[node].batch == batch) return moved = true, node;
                activate(node);
                return int(NONE);
            };
            with_sums<BLOCK_SUMS>(3ll * k, deposit, [&](auto add) {
                const auto visit = [&](int node, i64 begin, i64 end, auto team) {
                    move(batch, add, activate, node, begin, end, team);
                };
                for_each_picked(offsets, count, Tiers(), pick, visit);
            });
        });
        if (moved && !state->moved) state->moved = 1;
    }

    // The sweep's gain, and the size of the terms, over one of several equal parts of the clusters.
    __device__ Pack<double, 2> measure(int part, int parts) const {
        double gain = 0, scale = 0;
        for (i64 cluster = part * THREADS + threadIdx.x; cluster < k; cluster += parts * THREADS) {
            const double term = objective.term(now.totals[cluster]);
            gain += term - objective.term(kept.totals[cluster]);
            scale += fabs(term);
        }
        return {{Team<THREADS>().sum(gain), Team<THREADS>().sum(scale)}};
    }

    __device__ void judge() const {
        const bool alone = k <= FEW_CLUSTERS;
        if (!alone) {
            const auto part = measure(blockIdx.x, gridDim.x);
            if (threadIdx.x == 0) reinterpret_cast<Pack<double, 2>*>(partial)[blockIdx.x] = part;
        }
        if (!is_last_block(&state->arrived)) return;
        Pack<double, 2> sums = {};
        if (alone) sums = measure(0, 1);
        else
            for (int column = 0; column < 2; ++column) {
                for (int block = threadIdx.x; block < int(gridDim.x); block += THREADS)
                    sums.at[column] += partial[2 * block + column];
                sums.at[column] = Team<THREADS>().sum(sums.at[column]);
            }
        if (threadIdx.x == 0) conclude(*state, sums.at[0], sums.at[1]);
    }

    __device__ void conclude(State& s, double gain, double scale) const {
        s.undone = s.moved && gain <= margin * scale;
        if (s.undone) {
            ++s.halvings;
        } else {
            s.gained += gain;
            s.side = !s.side, s.active = s.activated;
            s.settled = s.active == 0 || (s.halvings == 0 && gain <= settled * s.gained);
            s.halvings = greater(0, s.halvings - 1);
        }
        s.last_movers = s.movers;
        s.activated = s.movers = s.moved = 0;
    }
};

// Runs the phases from `first` up to `stop`. Everything from `state` on is uninitialised before
// START, and `labels` and `totals` hold the answer after phase sweeps * SWEEP_PHASES, or as soon as
// the state is settled. The spare arrays have room for the tables of all rows that outgrow a block.
template <typename Offset>
__global__ void __launch_bounds__(THREADS, 3)
move_nodes(const Offset* offsets, int nodes, const int* indices, NULLABLE const double* weights,
           const double* node_totals, const int* first_labels, const double* first_totals, int k,
           bool likelihood, double rate, double factor, double constant, double per_volume,
           double per_node, u64 seed, int sweeps, double settled, double margin, bool anywhere,
           bool may_empty, NULLABLE const int* within, NULLABLE const double* min_gain,
           double cap, NULLABLE double* arriving, NULLABLE double* gains,
           int* state, int* labels, double* totals, int* kept_labels, double* kept_totals,
           int* node_lists, int* mover_lists, int* choices, int* activated_in, double* leaving,
           int* held_in, NULLABLE int* spare_clusters, NULLABLE double* spare_weights,
           double* partial, int first, int stop) {
    const Mover<Offset> mover = {
        offsets, indices, weights, reinterpret_cast<const Totals*>(node_totals), nodes, k,
        {likelihood, rate, factor, constant, per_volume, per_node},
        seed, settled, margin, anywhere, may_empty, within, min_gain, cap,
        reinterpret_cast<State*>(state),
        {labels, reinterpret_cast<Totals*>(totals)},
        {kept_labels, reinterpret_cast<Totals*>(kept_totals)},
        node_lists, mover_lists, reinterpret_cast<Choice*>(choices), activated_in, leaving, held_in,
        arriving, gains, spare_clusters, spare_weights, partial};

    if (first == START)
        return mover.start(first_labels, reinterpret_cast<const Totals*>(first_totals));
    const int judged_in = k <= FEW_CLUSTERS ? SWEEP_PHASES - 2 : SWEEP_PHASES - 1;
    for (int phase = first; phase < stop && !mover.state->settled; ++phase) {
        const int sweep = phase / SWEEP_PHASES, step = phase % SWEEP_PHASES;
        if (sweep == sweeps) {
            if (mover.state->undone) mover.reconcile(sweep);
            return;
        }
        if (step % 2) mover.make_moves(sweep, step / 2);
        else if (step < 2 * BATCHES) mover.choose(sweep, step / 2);
        if (step == judged_in) mover.judge();
        __syncthreads();
    }
}
