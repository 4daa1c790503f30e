// What a kernel asks of runtime.cpp.
#pragma once

namespace emulator {

struct Dim { unsigned x, y, z; };
enum Place { THREAD, BLOCK, BLOCK_SIZE, GRID_SIZE };
enum Meeting { BARRIER, SHUFFLE, BALLOT, MATCH };
using Word = unsigned long long;

// Constant for as long as one CUDA thread runs, which is all that its code can see.
[[gnu::const]] Dim where(Place place);
void meet_block(int line);
Word meet_warp(Meeting kind, unsigned mask, Word value, int lane_xor, int line);
void check_atomic(const void* address, int bytes);

}  // namespace emulator
