// The block product, with the rank-one term and a solver's recurrence folded in:
//
//     result = scale (N block - vector along^T) + shift block + carry previous
//
// N is CSR with its scaling already in `values`, and along = block^T vector. Blocks are row-major.
// With no vector and no shift, N may be rectangular.
//
// A thread owns one pack of columns: 16 bytes if PACKED, else one number. `span` adjacent threads
// make a lane, which gathers a row in one coalesced read, and blockIdx.y picks the span. A light
// row belongs to one lane, and a heavy row to all the lanes of a block. Only a row of more than
// PIECE entries needs a second launch, `sum_pieces`, beforehand.
//
// Bytes, for w columns of s bytes: 4 + s + w s an entry, the last gathered, and up to 3 w s a row.
#include "common.cuh"

// No lane walks more of one row by itself, which bounds the tail of a launch.
constexpr int LIGHT = 256;

// And no block walks more than this.
constexpr int PIECE = 8192;

// The most packs in a lane.
constexpr int SPAN = 16;

// Gathers that a thread issues before it waits for the first.
constexpr int IN_FLIGHT = 4;

// Blocks that must fit a multiprocessor. Left to aim for eight, the compiler saves registers by
// waiting for each gather in turn.
constexpr int BLOCKS = 4;

template <typename Real, bool PACKED>
using RowPack = Pack<Real, PACKED ? 16 / sizeof(Real) : 1>;

// Where a thread works. Those left over by the span or the width only keep the barriers.
template <int SIZE>
struct Seat {
    int packs, span, lanes, lane, pack;
    bool works;

    __device__ Seat(int width, int span)
        : packs(width / SIZE), span(span), lanes(THREADS / span), lane(threadIdx.x / span),
          pack(blockIdx.y * span + threadIdx.x % span), works(lane < lanes && pack < packs) {}

    __device__ bool leads() const { return works && lane == 0; }

    // The first of this thread's numbers in a row of a table.
    __device__ i64 place(i64 row) const { return (row * packs + pack) * SIZE; }

    // Adds this lane's share of some rows of a table.
    __device__ void add_rows(const double* table, int rows, double (&sum)[SIZE]) const {
        if (!works) return;
#pragma unroll 4
        for (int row = lane; row < rows; row += lanes)
#pragma unroll
            for (int j = 0; j < SIZE; ++j) sum[j] += table[place(row) + j];
    }

    // Gives every lane the sum over all lanes. The whole block must call it.
    __device__ void sum_lanes(double (&sum)[SIZE]) const {
        __shared__ double of_thread[THREADS * SIZE], totals[SPAN * SIZE];
#pragma unroll
        for (int j = 0; j < SIZE; ++j) of_thread[threadIdx.x * SIZE + j] = sum[j];
        __syncthreads();
        if (threadIdx.x < span * SIZE) {
            double total = 0;
            for (int other = 0; other < lanes; ++other)
                total += of_thread[other * span * SIZE + threadIdx.x];
            totals[threadIdx.x] = total;
        }
        __syncthreads();
#pragma unroll
        for (int j = 0; j < SIZE; ++j) sum[j] = totals[threadIdx.x % span * SIZE + j];
    }

    // Writes the sum over all lanes as a row of a table.
    __device__ void write_sum(double (&sum)[SIZE], double* table, int row) const {
        sum_lanes(sum);
        if (!leads()) return;
#pragma unroll
        for (int j = 0; j < SIZE; ++j) table[place(row) + j] = sum[j];
    }
};

// The sum of values[i] * column[indices[i] * packs] for i = start, start + step, ... below `count`.
template <typename Real, typename Numbers>
__device__ Numbers gather(const int* __restrict__ indices, const Real* __restrict__ values,
                          int start, int step, int count, const Numbers* __restrict__ column,
                          int packs) {
    Numbers sum = {};
    for (int first = start; first < count; first += IN_FLIGHT * step) {
        Real value[IN_FLIGHT];
        Numbers neighbour[IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; ++i) {
            // Past the end the last entry is read again and counts for nothing: no branch.
            const int entry = lesser(first + i * step, count - 1);
            neighbour[i] = column[i64(indices[entry]) * packs];
            value[i] = first + i * step < count ? values[entry] : Real(0);
        }
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; ++i)
#pragma unroll
            for (int j = 0; j < Numbers::size; ++j)
                sum.at[j] = fma(value[i], neighbour[i].at[j], sum.at[j]);
    }
    return sum;
}

// A lane's share of the first piece of the entries from `begin` to `end`.
template <typename Real, typename Numbers, int SIZE>
__device__ void gather_piece(const Seat<SIZE>& seat, const int* indices, const Real* values,
                             i64 begin, i64 end, const Numbers* block, double (&sum)[SIZE]) {
    if (!seat.works) return;
    const Numbers share = gather(indices + begin, values + begin, seat.lane, seat.lanes,
                                 lesser<i64>(end - begin, PIECE), block + seat.pack, seat.packs);
#pragma unroll
    for (int j = 0; j < SIZE; ++j) sum[j] = share.at[j];
}

// Plans a matrix. A block owns a window of THREADS rows, and lists them in `order`, the longest
// first: a warp's rows then end together, and neighbours in a well-numbered graph still meet in the
// cache. Heavy rows are also listed as (row, length), in no order, after their count in heavy[0].
template <typename Offset>
__global__ void __launch_bounds__(THREADS)
order_rows(const Offset* offsets, int rows, int* order, int* heavy) {
    __shared__ int lengths[THREADS];
    const i64 row = thread_in_grid();
    const int mine = threadIdx.x, length = row < rows ? offsets[row + 1] - offsets[row] : -1;
    lengths[mine] = length;
    __syncthreads();
    if (row >= rows) return;
    int rank = 0;
    for (int other = 0; other < THREADS; ++other)
        rank += lengths[other] >= length + (other >= mine);
    order[row - mine + rank] = row;
    if (length <= LIGHT) return;
    int* pair = heavy + 2 * i64(atomicAdd(heavy, 1) + 1);
    pair[0] = row, pair[1] = length;
}

// A block owns a piece: pieces[p] = (row, number). Piece 0 of each row is left to `product`.
template <typename Real, typename Offset, bool PACKED>
__global__ void __launch_bounds__(THREADS, BLOCKS)
sum_pieces(const Offset* __restrict__ offsets, const int* __restrict__ indices,
           const Real* __restrict__ values, const int* __restrict__ pieces,
           const Real* __restrict__ block, int width, int span, double* __restrict__ piece_sums) {
    using Numbers = RowPack<Real, PACKED>;
    const Seat<Numbers::size> seat(width, span);
    const int row = pieces[2 * blockIdx.x], number = pieces[2 * blockIdx.x + 1];
    double sum[Numbers::size] = {};
    gather_piece(seat, indices, values, offsets[row] + i64(number) * PIECE, offsets[row + 1],
                 reinterpret_cast<const Numbers*>(block), sum);
    seat.write_sum(sum, piece_sums, blockIdx.x);
}

// heavy[h] = (row, its first row in piece_sums). The `slabs` rows of `sums` add up to `along`, and
// those of `next_sums`, one a block, to the same for the result. `previous` may be `result`.
template <typename Real, typename Offset, bool PACKED>
__global__ void __launch_bounds__(THREADS, BLOCKS)
product(const Offset* __restrict__ offsets, int rows, const int* __restrict__ indices,
        const Real* __restrict__ values, const int* __restrict__ order,
        NULLABLE const int* __restrict__ heavy, int heavy_rows,
        NULLABLE const double* __restrict__ piece_sums, NULLABLE const Real* __restrict__ vector,
        NULLABLE const double* __restrict__ sums, int slabs, const Real* __restrict__ block,
        NULLABLE const Real* previous, int width, int span, Real scale, Real shift, Real carry,
        Real* result, NULLABLE double* __restrict__ next_sums) {
    using Numbers = RowPack<Real, PACKED>;
    constexpr int SIZE = Numbers::size;
    const Seat<SIZE> seat(width, span);
    const Numbers* source = reinterpret_cast<const Numbers*>(block);

    Numbers along, next = {};
    double total[SIZE] = {};
    seat.add_rows(sums, slabs, total);
    seat.sum_lanes(total);
#pragma unroll
    for (int j = 0; j < SIZE; ++j) along.at[j] = Real(total[j]);

    const auto finish = [&](int row, Numbers sum) {
        const i64 place = i64(row) * seat.packs + seat.pack;
        const Real factor = vector ? vector[row] : Real(0);
        Numbers own = {}, earlier = {};
        if (shift != 0) own = source[place];
        if (previous) earlier = reinterpret_cast<const Numbers*>(previous)[place];
#pragma unroll
        for (int j = 0; j < SIZE; ++j) {
            const Real image = fma(-factor, along.at[j], sum.at[j]);
            sum.at[j] = fma(carry, earlier.at[j], fma(shift, own.at[j], scale * image));
            next.at[j] = fma(factor, sum.at[j], next.at[j]);
        }
        reinterpret_cast<Numbers*>(result)[place] = sum;
    };

    // The longest go to the last blocks, which have the fewest windows.
    for (int turn = gridDim.x - 1 - blockIdx.x; turn < heavy_rows; turn += gridDim.x) {
        const int row = heavy[2 * turn];
        const i64 begin = offsets[row], end = offsets[row + 1];
        double sum[SIZE] = {};
        gather_piece(seat, indices, values, begin, end, source, sum);
        if (const int further = (end - begin - 1) / PIECE)
            seat.add_rows(piece_sums + i64(heavy[2 * turn + 1]) * width, further, sum);
        seat.sum_lanes(sum);
        Numbers rounded;
#pragma unroll
        for (int j = 0; j < SIZE; ++j) rounded.at[j] = Real(sum[j]);
        if (seat.leads()) finish(row, rounded);
    }

    // A window lists its longest rows first. So that one warp does not always get those, the lanes
    // move on by a warp's worth from each window to the next.
    int first = seat.lane;
    for (i64 window = i64(blockIdx.x) * THREADS; seat.works && window < rows;
         window += gridDim.x * THREADS, first = (first + WARP / span) % seat.lanes) {
        for (int turn = first; turn < THREADS && window + turn < rows; turn += seat.lanes) {
            const int row = order[window + turn];
            const i64 begin = offsets[row];
            const int count = offsets[row + 1] - begin;
            if (count > LIGHT) continue;
            finish(row, gather(indices + begin, values + begin, 0, 1, count, source + seat.pack,
                               seat.packs));
        }
    }

    if (!next_sums) return;
#pragma unroll
    for (int j = 0; j < SIZE; ++j) total[j] = next.at[j];
    seat.write_sum(total, next_sums, blockIdx.x);
}
