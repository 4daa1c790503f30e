// What a kernel asks of runtime.cpp.
#pragma once

namespace emulator {

struct Dim { unsigned x, y, z; };
enum Meeting { BARRIER, SHUFFLE, BALLOT, MATCH };
using Word = unsigned long long;

// Where the running thread is.
struct Place { Dim thread, block, block_size, grid_size; };
extern Place place;

void meet_block(int line);
Word meet_warp(Meeting kind, unsigned mask, Word value, int lane_xor, int line);
void before_atomic(const void* address, int bytes);

}  // namespace emulator
