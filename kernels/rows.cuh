// The walk over CSR rows of very unequal length that most graph kernels share.
#pragma once
#include "common.cuh"

// Eight lanes read one 32-byte sector of indices at a time, and waste little on a row of three.
constexpr int ROW_LANES = 8;
constexpr int BLOCK_ROWS = 32;
static_assert(BLOCK_ROWS * ROW_LANES == THREADS && BLOCK_ROWS <= WARP);

// Past this length a row has an entry for every thread of the block.
constexpr int LIGHT_ROW = 256;

// Calls visit(row, begin, end, team) once for each row, on all lanes of the team that owns it.
// A block owns an equal run of at most BLOCK_ROWS rows. Its light rows go to teams of ROW_LANES,
// side by side; then the whole block takes the heavy ones in turn.
template <typename Offset, typename Visit>
__device__ void for_each_row(const Offset* offsets, int rows, Visit visit, int light = LIGHT_ROW) {
    const int share = (rows + gridDim.x - 1u) / gridDim.x;
    const i64 first = i64(blockIdx.x) * share;
    const int owned = lesser<i64>(share, rows - first);

    const int mine = threadIdx.x / ROW_LANES;
    if (mine < owned) {
        const i64 begin = offsets[first + mine], end = offsets[first + mine + 1];
        if (end - begin <= light) visit(int(first + mine), begin, end, Team<ROW_LANES>());
    }

    // Every warp finds the same list, so the block stays together with no barrier.
    const int lane = threadIdx.x % WARP;
    const bool is_heavy = lane < owned && offsets[first + lane + 1] - offsets[first + lane] > light;
    for (unsigned heavy = __ballot_sync(WHOLE_WARP, is_heavy); heavy; heavy &= heavy - 1) {
        const int row = first + __ffs(heavy) - 1;
        visit(row, i64(offsets[row]), i64(offsets[row + 1]), Team<THREADS>());
    }
}

// Calls visit(row, entry) once for each entry, on one thread.
template <typename Offset, typename Visit>
__device__ void for_each_entry(const Offset* offsets, int rows, Visit visit) {
    for_each_row(offsets, rows, [&](int row, i64 begin, i64 end, auto team) {
        for (i64 entry = begin + team.lane(); entry < end; entry += team.size) visit(row, entry);
    });
}

// sums[row] = the sum of term(row, entry) over the row, in an order fixed by its length.
template <typename Offset, typename Term>
__device__ void sum_each_row(const Offset* offsets, int rows, double* sums, Term term) {
    for_each_row(offsets, rows, [&](int row, i64 begin, i64 end, auto team) {
        double sum = 0;
#pragma unroll 4
        for (i64 entry = begin + team.lane(); entry < end; entry += team.size)
            sum += term(row, entry);
        sum = team.sum(sum);
        if (team.lane() == 0) sums[row] = sum;
    });
}
