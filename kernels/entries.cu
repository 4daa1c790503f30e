// Single passes over the entries of a CSR matrix.
//
// A team owns a row (rows.cuh). `weights` is null when every entry is 1.
// Bytes: each array of entries once, and a gathered sector an entry where a column is looked up.
#include "rows.cuh"

template <typename Offset>
__global__ void __launch_bounds__(THREADS)
entry_rows(const Offset* offsets, int rows, int* row_of) {
    for_each_entry(offsets, rows, [&](int row, i64 entry) { row_of[entry] = row; });
}

// The entries of diag(scale) A diag(column_scale), rounded once, so float32 survives any weights.
template <typename Real, typename Offset>
__global__ void __launch_bounds__(THREADS)
scale_entries(const Offset* offsets, int rows, const int* __restrict__ indices,
              NULLABLE const double* __restrict__ weights, const double* __restrict__ scale,
              const double* __restrict__ column_scale, Real* __restrict__ values) {
    for_each_entry(offsets, rows, [&](int row, i64 entry) {
        const double weight = weights ? weights[entry] : 1.0;
        values[entry] = Real(scale[row] * column_scale[indices[entry]] * weight);
    });
}

template <typename Offset>
__global__ void __launch_bounds__(THREADS)
inside_weights(const Offset* offsets, int rows, const int* indices, NULLABLE const double* weights,
               const int* labels, double* sums) {
    sum_each_row(offsets, rows, sums, [&](int row, i64 entry) {
        const double weight = weights ? weights[entry] : 1.0;
        return labels[indices[entry]] == labels[row] ? weight : 0.0;
    });
}

template <typename Offset>
__global__ void __launch_bounds__(THREADS)
neighbour_sums(const Offset* offsets, int rows, const int* indices, NULLABLE const double* weights,
               const double* values, double* sums) {
    sum_each_row(offsets, rows, sums, [&](int, i64 entry) {
        return (weights ? weights[entry] : 1.0) * values[indices[entry]];
    });
}
