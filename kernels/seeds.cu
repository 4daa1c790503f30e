// Greedy k-means++ for many runs (blockIdx.y) at once, on points stored by column (d, n).
//
// A warp owns a span of adjacent points. A round leaves, for each trial, every point's squared
// distance to its nearest centre were that candidate added, and every span's weighted sum of them:
//
//     outcomes (runs, 2, trials, n)     costs (runs, 2, trials, spans)     drawn (runs, 2, trials)
//
// Rounds write the two halves in turn. Each block begins a round by finding the last one's best
// trial, and the new candidates, for itself. So a run of many blocks needs one launch a round, and
// a run of one block needs one in all. Round 0 measures the known centres, and round count + 1 only
// keeps the last seed. Distances are sums of squared differences: a seed is 0 from its copies.
//
// Bytes a round: the points once for each TRIALS candidates, and the outcomes written once.
#include "points.cuh"

// A thread keeps the distances from POINTS points to TRIALS candidates in registers.
constexpr int POINTS = 4;
constexpr int TRIALS = 8;

constexpr int MOST_TRIALS = 64;

// Where the running sum of odds(first), ..., odds(end - 1) passes `mark`, or else the last place.
// `mark` loses the odds before that place. A warp narrows the range to a lane's piece each turn.
template <typename Odds>
__device__ i64 locate(i64 first, i64 end, double& mark, Odds odds) {
    const int lane = threadIdx.x % WARP;
    while (end - first > 1) {
        const i64 piece = (end - first + WARP - 1) / WARP, mine = first + lane * piece;
        double own = 0, before = 0;
        for (i64 i = mine; i < lesser(mine + piece, end); ++i) own += odds(i);
        double group = own;
        for (int step = 1; step < WARP; step *= 2) {
            const double other = __shfl_xor_sync(WHOLE_WARP, group, step);
            if (lane & step) before += other;
            group += other;
        }
        const unsigned passed = __ballot_sync(WHOLE_WARP, own > 0 && before + own > mark);
        const int found = passed ? __ffs(passed) - 1 : (end - first - 1) / piece;
        mark -= __shfl_xor_sync(WHOLE_WARP, before, lane ^ found);
        first += found * piece;
        end = lesser(first + piece, end);
    }
    return first;
}

// One warp's part of a round, for up to TRIALS candidates. No `nearest` means no centre yet.
template <typename Real>
__device__ void try_candidates(const Real* __restrict__ columns, const double* __restrict__ weights,
                               i64 n, int d, int first, int end, const int* candidates, int tried,
                               const Real* nearest, Real* outcomes, double* costs, int spans) {
    const int lane = threadIdx.x % WARP;
    int seed[TRIALS];
    double cost[TRIALS] = {};
#pragma unroll
    for (int t = 0; t < TRIALS; ++t) seed[t] = candidates[lesser(t, tried - 1)];

    for (int lowest = first + lane; lowest < end; lowest += POINTS * WARP) {
        Real distance[POINTS][TRIALS] = {};
        const Real* column = columns;
#pragma unroll 1
        for (int j = 0; j < d; ++j, column += n) {
            Real x[POINTS];
#pragma unroll
            for (int p = 0; p < POINTS; ++p) x[p] = column[lesser(lowest + p * WARP, end - 1)];
#pragma unroll
            for (int t = 0; t < TRIALS; ++t) {
                const Real centre = column[seed[t]];
#pragma unroll
                for (int p = 0; p < POINTS; ++p)
                    distance[p][t] = fma(x[p] - centre, x[p] - centre, distance[p][t]);
            }
        }
#pragma unroll
        for (int p = 0; p < POINTS; ++p) {
            const int i = lowest + p * WARP;
            if (i >= end) continue;
            const Real so_far = nearest ? nearest[i] : Real(infinity());
#pragma unroll
            for (int t = 0; t < TRIALS; ++t) {
                if (t >= tried) continue;
                const Real outcome = lesser(so_far, distance[p][t]);
                outcomes[t * n + i] = outcome;
                cost[t] += weights[i] * outcome;
            }
        }
    }
#pragma unroll
    for (int t = 0; t < TRIALS; ++t) {
        if (t >= tried) continue;
        const double sum = Team<WARP>().sum(cost[t]);
        if (lane == 0) costs[t * spans] = sum;
    }
}

// `known` (known_count, d) and `labels` are the centres so far. centres is (runs, k, d).
template <typename Real>
__global__ void __launch_bounds__(RUN_THREADS)
seed_rounds(const Real* __restrict__ columns, const double* __restrict__ weights, i64 n, int d,
            NULLABLE const double* known, NULLABLE const int* labels, int known_count, int count,
            int trials, u64 seed, i64 span, int first_round, int end_round, Real* outcomes,
            double* costs, int* drawn, double* centres) {
    constexpr int warps = RUN_THREADS / WARP;
    __shared__ double totals[MOST_TRIALS];
    __shared__ int candidates[MOST_TRIALS];
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    const int spans = (n + span - 1) / span, mine = blockIdx.x * warps + warp;
    const i64 run = blockIdx.y, first = mine * span, end = lesser(first + span, n);
    const auto trials_of = [&](int round) { return round > (known ? 0 : 1) ? trials : 1; };
    const auto half_of = [&](int round) { return (2 * run + round % 2) * trials; };
    centres += run * (known_count + count) * d;

    if (first_round == 0) {
        for (i64 at = thread_in_grid(); at < i64(known_count) * d; at += gridDim.x * RUN_THREADS)
            centres[at] = known[at];
        double cost = 0;
        for (i64 i = first + lane; i < end; i += WARP) {
            Real distance = known ? 0 : 1;
            for (int j = 0; known && j < d; ++j) {
                const Real gap = columns[j * n + i] - Real(known[i64(labels[i]) * d + j]);
                distance = fma(gap, gap, distance);
            }
            outcomes[half_of(0) * n + i] = distance;
            cost += weights[i] * distance;
        }
        if (mine < spans) {
            cost = Team<WARP>().sum(cost);
            if (lane == 0) costs[half_of(0) * spans + mine] = cost;
        }
    }

    for (int round = greater(first_round, 1); round < end_round; ++round) {
        const i64 before = half_of(round - 1), now = half_of(round);
        __syncthreads();
        if (int(threadIdx.x) < trials_of(round - 1)) {
            double total = 0;
#pragma unroll 8
            for (int s = 0; s < spans; ++s) total += costs[(before + threadIdx.x) * spans + s];
            totals[threadIdx.x] = total;
        }
        __syncthreads();
        int best = 0;
        for (int t = 1; t < trials_of(round - 1); ++t)
            if (totals[t] < totals[best]) best = t;
        if (round > 1)
            for (i64 j = thread_in_grid(); j < d; j += gridDim.x * RUN_THREADS)
                centres[i64(known_count + round - 2) * d + j] =
                    columns[j * n + drawn[before + best]];
        if (round > count) return;

        const int tried = trials_of(round);
        const Real* const nearest = outcomes + (before + best) * n;
        const double* const of_span = costs + (before + best) * spans;
        for (int t = warp; t < tried; t += warps) {
            const i64 place = (run * count + round - 1) * trials + t;
            double mark = share_of_draw(t, tried, seed, place) * totals[best];
            const i64 from = span * locate(0, spans, mark, [&](i64 s) { return of_span[s]; });
            const i64 point = locate(from, lesser(from + span, n), mark,
                                     [&](i64 i) { return weights[i] * nearest[i]; });
            if (lane == 0) candidates[t] = point;
            if (lane == 0 && blockIdx.x == 0) drawn[now + t] = point;
        }
        __syncthreads();

        for (int t = 0; t < tried && mine < spans; t += TRIALS)
            try_candidates(columns, weights, n, d, first, end, candidates + t,
                           lesser(TRIALS, tried - t), known || round > 1 ? nearest : nullptr,
                           outcomes + (now + t) * n, costs + (now + t) * spans + mine, spans);
    }
}
