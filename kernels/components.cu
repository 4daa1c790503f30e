// Connected components by lock-free union-find. With labels, only edges inside a cluster count.
//
// A parent is always a lower node of the same tree, so each root is its tree's lowest node, in
// whatever order the threads run. That also makes the unguarded reads and writes of `parent` safe:
// a stale value is still a lower node of the tree, and only atomicCAS ever changes a root.
//
// A thread owns a node, or in `join_trees` an entry (rows.cuh).
// Bytes: the indices once, and a few gathered parents an edge.
#include "rows.cuh"

// Points each node on the way at its grandparent.
__device__ inline int root_of(int* parent, int node) {
    for (int above = parent[node]; above != node;) {
        const int higher = parent[above];
        if (higher != above) parent[node] = higher;
        node = above;
        above = higher;
    }
    return node;
}

// Where columns are sorted, a row's first is its lowest neighbour. Most joins are done by this.
template <typename Offset>
__global__ void __launch_bounds__(THREADS)
plant_trees(const Offset* offsets, int rows, const int* indices, NULLABLE const int* labels,
            int* parent) {
    const i64 node = thread_in_grid();
    if (node >= rows) return;
    const int first = offsets[node + 1] > offsets[node] ? indices[offsets[node]] : int(node);
    parent[node] = first < node && (!labels || labels[first] == labels[node]) ? first : int(node);
}

template <typename Offset>
__global__ void __launch_bounds__(THREADS)
join_trees(const Offset* offsets, int rows, const int* indices, NULLABLE const int* labels,
           int* parent) {
    for_each_entry(offsets, rows, [&](int row, i64 entry) {
        if (indices[entry] > row) return;  // each edge once
        if (labels && labels[indices[entry]] != labels[row]) return;
        int one = root_of(parent, row), other = root_of(parent, indices[entry]);
        while (one != other) {
            const int low = lesser(one, other), high = greater(one, other);
            const int found = atomicCAS(&parent[high], high, low);
            if (found == high) return;
            one = root_of(parent, found);  // another thread joined `high` first
            other = low;
        }
    });
}

__global__ void __launch_bounds__(THREADS) find_roots(int* parent, int rows, int* roots) {
    const i64 node = thread_in_grid();
    if (node < rows) roots[node] = root_of(parent, int(node));
}
