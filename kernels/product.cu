// The block product, with the rank-one term and a solver's recurrence folded in:
//
//     result = scale (N block - vector along^T) + shift block + carry previous
//
// N is CSR with its scaling already in `values`, and along = block^T vector. Blocks are row-major.
//
// A thread owns one pack of one row of the result: 16 bytes if PACKED, else one number. Adjacent
// threads own adjacent packs, so a gathered row is one coalesced read at any width.
// A hub's own threads sum only its first entries, at most PIECE. The rest is cut in whole pieces,
// which `sum_pieces` sums beforehand, side by side.
//
// Bytes, for w columns of s bytes: 4 + s + w s an entry, the last gathered, and up to 3 w s a row.
#include "common.cuh"

// No thread walks more entries than this, which bounds the tail of a launch.
constexpr int PIECE = 128;

// Gathers that a thread issues before it waits for the first.
constexpr int IN_FLIGHT = 4;

// Blocks that must fit a multiprocessor. Left to aim for eight, the compiler saves registers by
// waiting for each gather in turn.
constexpr int BLOCKS = 4;

template <typename Real, bool PACKED>
using RowPack = Pack<Real, PACKED ? 16 / sizeof(Real) : 1>;

// The sum of values[i] * column[indices[i] * packs] for i below `count`.
template <typename Real, typename Numbers>
__device__ Numbers gather(const int* __restrict__ indices, const Real* __restrict__ values,
                          int count, const Numbers* __restrict__ column, int packs) {
    Numbers sum = {};
    for (int first = 0; first < count; first += IN_FLIGHT) {
        Real value[IN_FLIGHT];
        Numbers neighbour[IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; ++i) {
            // Past the end the last entry is read again and counts for nothing: no branch.
            const int entry = lesser(first + i, count - 1);
            neighbour[i] = column[i64(indices[entry]) * packs];
            value[i] = first + i < count ? values[entry] : Real(0);
        }
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; ++i)
#pragma unroll
            for (int j = 0; j < Numbers::size; ++j)
                sum.at[j] = fma(value[i], neighbour[i].at[j], sum.at[j]);
    }
    return sum;
}

// piece_sums[p] = the product's share from the PIECE entries that begin at piece_starts[p].
template <typename Real, bool PACKED>
__global__ void __launch_bounds__(THREADS, BLOCKS)
sum_pieces(const i64* __restrict__ piece_starts, i64 pieces, const int* __restrict__ indices,
           const Real* __restrict__ values, const Real* __restrict__ block, int width,
           Real* __restrict__ piece_sums) {
    using Numbers = RowPack<Real, PACKED>;
    const int packs = width / Numbers::size;
    const i64 thread = thread_in_grid(), piece = thread / packs;
    if (piece >= pieces) return;
    const i64 begin = piece_starts[piece];
    const Numbers* column = reinterpret_cast<const Numbers*>(block) + (thread - piece * packs);
    reinterpret_cast<Numbers*>(piece_sums)[thread] =
        gather(indices + begin, values + begin, PIECE, column, packs);
}

// `order` lists the rows so that those in a warp are about equally long. A row's pieces end just
// before piece_ends[row].
template <typename Real, typename Offset, bool PACKED>
__global__ void __launch_bounds__(THREADS, BLOCKS)
product(const Offset* __restrict__ offsets, int rows, const int* __restrict__ indices,
        const Real* __restrict__ values, const int* __restrict__ order,
        const i64* __restrict__ piece_ends, const Real* __restrict__ piece_sums,
        const Real* __restrict__ vector, const double* __restrict__ along,
        const Real* __restrict__ block, NULLABLE const Real* __restrict__ previous, int width,
        Real scale, Real shift, Real carry, Real* __restrict__ result) {
    using Numbers = RowPack<Real, PACKED>;
    const int packs = width / Numbers::size;
    const i64 thread = thread_in_grid(), turn = thread / packs;
    if (turn >= rows) return;
    const int row = order[turn], pack = thread - turn * packs;
    const auto column = [&](const Real* of) { return reinterpret_cast<const Numbers*>(of) + pack; };

    const i64 begin = offsets[row];
    const int count = offsets[row + 1] - begin, pieces = greater(count - 1, 0) / PIECE;
    Numbers sum =
        gather(indices + begin, values + begin, count - pieces * PIECE, column(block), packs);

    if (pieces > 0) {
        const Numbers* parts = column(piece_sums) + (piece_ends[row] - pieces) * packs;
        double rest[Numbers::size] = {};  // a giant hub has thousands of pieces
#pragma unroll 4
        for (int piece = 0; piece < pieces; ++piece) {
            const Numbers part = parts[i64(piece) * packs];
#pragma unroll
            for (int j = 0; j < Numbers::size; ++j) rest[j] += part.at[j];
        }
#pragma unroll
        for (int j = 0; j < Numbers::size; ++j) sum.at[j] += Real(rest[j]);
    }

    const i64 place = i64(row) * packs;
    Numbers own = {}, earlier = {};
    if (shift != 0) own = column(block)[place];
    if (previous) earlier = column(previous)[place];
#pragma unroll
    for (int j = 0; j < Numbers::size; ++j) {
        const Real image = fma(-vector[row], Real(along[pack * Numbers::size + j]), sum.at[j]);
        sum.at[j] = fma(carry, earlier.at[j], fma(shift, own.at[j], scale * image));
    }
    reinterpret_cast<Numbers*>(result)[place + pack] = sum;
}
