// Enough of CUDA C++ to compile the kernels, unchanged, for the CPU. runtime.cpp runs them.
#pragma once
#include "runtime.h"

namespace emulator {

// No other thread runs between the read and the write.
template <typename T, typename Update>
[[gnu::no_sanitize_thread]] T atomic(T* address, Update update) {
    before_atomic(address, sizeof(T));
    const T old = *address;
    *address = update(old);
    return old;
}

// Calls a kernel as the driver does: from the address of each argument, with no conversion.
template <unsigned long... I>
struct Indices {
    template <typename... Parameter>
    [[gnu::no_sanitize_thread]] static void call(void (*kernel)(Parameter...), void** arguments) {
        kernel(*static_cast<Parameter*>(arguments[I])...);
    }
};

template <typename... Parameter>
void enter(void (*kernel)(Parameter...), void** arguments) {
    Indices<__integer_pack(sizeof...(Parameter))...>::call(kernel, arguments);
}

template <typename... Parameter>
[[gnu::no_sanitize_thread]] int measure(void (*)(Parameter...), int* sizes) {
    ((*sizes++ = sizeof(Parameter)), ...);
    return sizeof...(Parameter);
}

}  // namespace emulator

#define __global__
#define __device__
#define __noinline__ __attribute__((noinline))
#define __launch_bounds__(...)
#define __shared__ static  // blocks run one after another
#define threadIdx emulator::place.thread
#define blockIdx emulator::place.block
#define blockDim emulator::place.block_size
#define gridDim emulator::place.grid_size

inline void __syncthreads(int line = __builtin_LINE()) { emulator::meet_block(line); }

inline void __syncwarp(unsigned mask, int line = __builtin_LINE()) {
    emulator::meet_warp(emulator::BARRIER, mask, 0, 0, line);
}

inline unsigned __ballot_sync(unsigned mask, bool vote, int line = __builtin_LINE()) {
    return emulator::meet_warp(emulator::BALLOT, mask, vote, 0, line);
}

inline unsigned __match_any_sync(unsigned mask, int value, int line = __builtin_LINE()) {
    return emulator::meet_warp(emulator::MATCH, mask, value, 0, line);
}

template <typename T>
T __shfl_xor_sync(unsigned mask, T value, int lane_xor, int line = __builtin_LINE()) {
    emulator::Word word = 0;
    __builtin_memcpy(&word, &value, sizeof(T));
    word = emulator::meet_warp(emulator::SHUFFLE, mask, word, lane_xor, line);
    __builtin_memcpy(&value, &word, sizeof(T));
    return value;
}

template <typename T>
T atomicAdd(T* address, T value) {
    return emulator::atomic(address, [=](T old) { return old + value; });
}

inline unsigned atomicOr(unsigned* address, unsigned value) {
    return emulator::atomic(address, [=](unsigned old) { return old | value; });
}

inline int atomicCAS(int* address, int expected, int value) {
    return emulator::atomic(address, [=](int old) { return old == expected ? value : old; });
}

inline int atomicExch(int* address, int value) {
    return emulator::atomic(address, [=](int) { return value; });
}

inline int atomicMin(int* address, int value) {
    return emulator::atomic(address, [=](int old) { return value < old ? value : old; });
}

inline void __threadfence() {}  // every write is seen at once

inline int __ffs(unsigned bits) { return __builtin_ffs(bits); }
inline unsigned __umulhi(unsigned a, unsigned b) { return emulator::Word(a) * b >> 32; }
inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }
inline long long __double_as_longlong(double a) { return __builtin_bit_cast(long long, a); }
inline float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
inline double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
inline double log(double a) { return __builtin_log(a); }
inline double lgamma(double a) { return __builtin_lgamma(a); }
inline double fabs(double a) { return __builtin_fabs(a); }
inline double sqrt(double a) { return __builtin_sqrt(a); }

// A library holds one kernel, whose __shared__ arrays are therefore the whole of its .bss.
#define EMULATE(...)                                                                         \
    extern "C" [[gnu::visibility("hidden")]] char __bss_start[], _end[];                     \
    extern "C" void emulated_entry(void** arguments) { emulator::enter(__VA_ARGS__, arguments); } \
    extern "C" [[gnu::no_sanitize_thread]] char* emulated_shared(bool end) {                 \
        return end ? _end : __bss_start;                                                     \
    }                                                                                        \
    extern "C" int emulated_sizes(int* sizes) { return emulator::measure(__VA_ARGS__, sizes); }
