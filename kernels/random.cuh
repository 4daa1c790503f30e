// SplitMix64, whose i-th word needs none of the words before it.
#pragma once
#include "common.cuh"

__device__ inline u64 random_word(u64 seed, u64 place) {
    u64 word = seed + (place + 1) * 0x9E3779B97F4A7C15ull;
    word = (word ^ (word >> 30)) * 0xBF58476D1CE4E5B9ull;
    word = (word ^ (word >> 27)) * 0x94D049BB133111EBull;
    return word ^ (word >> 31);
}
