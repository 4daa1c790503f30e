// Runs a kernel on the CPU: one block at a time, with a fiber for each thread.
//
// A thread runs until a barrier or an atomic. A launch stops with a message if threads wait in
// different places, name the wrong lanes, or wait for one that has returned.
//
// A checked kernel is compiled with GCC's thread and undefined-behaviour sanitizers but linked to
// the hooks at the end of this file, which so see each memory access. They refuse one outside the
// launch's arrays, and a race on shared memory.
#include <ucontext.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <numeric>
#include <random>
#include <vector>

#include "runtime.h"

namespace emulator {

Place place;

struct Region { const char *begin, *end; };

namespace {

constexpr int WARP = 32, MOST_THREADS = 1024;
constexpr int STACK = 65536 + 320;  // not a power of two, or all stacks would share cache sets
constexpr uint32_t POISON = 0xfff8fff8;  // NaN as a float or a double, and a wild index

struct Thread {
    void* context[5];
    Meeting kind;
    unsigned mask;
    int line, lane_xor;
    Word value, result;
    Word met[WARP];  // when it last passed __syncwarp with each lane
};

struct Access { Word time; int thread; bool atomic; };
struct History { Access write, reads[2]; };  // of 4 shared bytes; two readers, as one may write

Thread threads[MOST_THREADS];
alignas(64) char stacks[MOST_THREADS][STACK];
void *starts[MOST_THREADS][5], *host[5];

void (*entry)(void**);
void** arguments;
std::vector<Region> regions;
char *shared_begin, *shared_end;
std::vector<History> histories;
std::vector<int> order;
char message[256];

int current, returned, at_barrier, barrier_line;
unsigned waiting[MOST_THREADS / WARP];
int ready[MOST_THREADS];
unsigned ready_head, ready_tail;
Word now = 1, barrier_time;

[[noreturn, gnu::noinline]] void jump(void** context) { __builtin_longjmp(context, 1); }

[[noreturn]] void fail(const char* what, int line = 0) {
    const int used = snprintf(message, sizeof message, "%s, in thread %d of block (%u, %u, %u)",
                              what, current, place.block.x, place.block.y, place.block.z);
    if (line) snprintf(message + used, sizeof message - used, ", at line %d", line);
    jump(host);
}

void wake(int thread) { ready[ready_tail++ % MOST_THREADS] = thread; }

[[noreturn]] void run_next() {
    if (ready_head == ready_tail) {
        if (returned < int(order.size())) fail("threads wait for others that never come");
        jump(host);
    }
    place.thread.x = current = ready[ready_head++ % MOST_THREADS];
    jump(threads[current].context);
}

[[gnu::noinline]] void wait() {
    if (!__builtin_setjmp(threads[current].context)) run_next();
}

// ucontext only gives each fiber its stack: its switches cost a system call, and these do not.
void fiber() {
    if (!__builtin_setjmp(starts[current])) jump(host);
    entry(arguments);
    ++returned;
    run_next();
}

[[gnu::noinline]] void create_fiber() {
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = {stacks[current], 0, STACK};
    makecontext(&context, fiber, 0);
    if (!__builtin_setjmp(host)) setcontext(&context);
}

[[gnu::noinline]] void run_block() {
    std::fill((uint32_t*)shared_begin, (uint32_t*)shared_begin + histories.size(), POISON);
    std::fill_n(waiting, MOST_THREADS / WARP, 0);
    returned = at_barrier = ready_head = ready_tail = 0;
    barrier_time = ++now;
    for (int thread : order) {
        std::copy_n(starts[thread], 5, threads[thread].context);
        wake(thread);
    }
    if (!__builtin_setjmp(host)) run_next();
}

// 0 is ascending, 1 descending, and any other number the seed of a shuffle.
std::vector<int> arranged(int count, int schedule) {
    std::vector<int> items(count);
    std::iota(items.begin(), items.end(), 0);
    if (schedule == 1) std::reverse(items.begin(), items.end());
    if (schedule > 1) std::shuffle(items.begin(), items.end(), std::minstd_rand(schedule));
    return items;
}

bool races_with(const Access& earlier, bool atomic) {
    if (earlier.time < barrier_time || earlier.thread == current) return false;
    if (earlier.atomic && atomic) return false;
    return earlier.thread / WARP != current / WARP ||
           earlier.time >= threads[current].met[earlier.thread % WARP];
}

void check_shared(const char* address, long bytes, bool write, bool atomic) {
    for (long at = address - shared_begin, end = at + bytes; at < end; at += 4) {
        History& history = histories[at / 4];
        if (races_with(history.write, atomic) ||
            (write && (races_with(history.reads[0], false) || races_with(history.reads[1], false))))
            fail("a race on shared memory");
        if (!write && history.reads[0].thread != current) history.reads[1] = history.reads[0];
        (write ? history.write : history.reads[0]) = {now, current, atomic};
    }
}

void check(const void* pointer, long bytes, bool write, bool atomic = false) {
    const char* address = static_cast<const char*>(pointer);
    if (address >= (char*)&place && address < (char*)(&place + 1)) return;
    if (address >= stacks[current] && address < stacks[current] + STACK) return;
    if (address >= shared_begin && address + bytes <= shared_end)
        return check_shared(address, bytes, write, atomic);
    for (const Region& region : regions)
        if (address >= region.begin && address + bytes <= region.end) return;
    fail(write ? "a write outside the arrays" : "a read outside the arrays");
}

}  // namespace

void meet_block(int line) {
    if (at_barrier++ && line != barrier_line) fail("threads wait at different barriers", line);
    barrier_line = line;
    if (at_barrier == int(order.size())) {
        at_barrier = 0;
        barrier_time = ++now;
        for (int thread : order) wake(thread);
    }
    wait();
}

Word meet_warp(Meeting kind, unsigned mask, Word value, int lane_xor, int line) {
    const int warp = current / WARP, lane = current % WARP;
    Thread* const lanes = threads + warp * WARP;
    Thread& self = lanes[lane];
    if (!(mask >> lane & 1) || !(mask >> (lane ^ lane_xor) & 1))
        fail("a mask leaves out a lane that takes part", line);
    self.kind = kind, self.mask = mask, self.line = line;
    self.value = value, self.lane_xor = lane_xor;
    waiting[warp] |= 1u << lane;

    const auto each_lane = [mask](auto visit) {
        for (unsigned rest = mask; rest; rest &= rest - 1) visit(__builtin_ctz(rest));
    };
    bool all_here = (waiting[warp] & mask) == mask;
    if (all_here) each_lane([&](int other) { all_here &= lanes[other].mask == mask; });
    if (!all_here) {
        wait();
        return self.result;
    }

    waiting[warp] &= ~mask;
    ++now;
    each_lane([&](int one) {
        Thread& thread = lanes[one];
        if (thread.kind != kind || thread.line != line) fail("lanes meet at different calls", line);
        thread.result = kind == SHUFFLE ? lanes[one ^ thread.lane_xor].value : 0;
        if (kind == BARRIER) each_lane([&](int other) { thread.met[other] = now; });
        if (kind == BALLOT || kind == MATCH) {
            const Word wanted = kind == BALLOT ? 1 : thread.value;
            each_lane([&](int at) { thread.result |= Word(lanes[at].value == wanted) << at; });
        }
        if (one != lane) wake(warp * WARP + one);
    });
    return self.result;
}

// Other threads get a turn first, so that a compare-and-swap can lose.
void before_atomic(const void* address, int bytes) {
    wake(current);
    wait();
    check(address, bytes, true, true);
}

// Returns what went wrong, or an empty string.
extern "C" const char* launch(void (*kernel)(void**), void** values, const Region* arrays,
                              int array_count, char* shared_from, char* shared_to, unsigned x,
                              unsigned y, unsigned z, int block_size, int schedule) {
    static int fibers = 0;
    for (; fibers < block_size; ++fibers) current = fibers, create_fiber();
    entry = kernel, arguments = values;
    place.block_size = {unsigned(block_size), 1, 1}, place.grid_size = {x, y, z};
    regions.assign(arrays, arrays + array_count);
    shared_begin = shared_from + -uintptr_t(shared_from) % 4, shared_end = shared_to;
    histories.resize(std::max(0l, shared_end - shared_begin) / 4);
    order = arranged(block_size, schedule);
    message[0] = 0;
    for (unsigned index : arranged(x * y * z, schedule)) {
        place.block = {index % x, index / x % y, index / x / y};
        run_block();
        if (message[0]) break;
    }
    return message;
}

#define ACCESS(bytes)                                                             \
    extern "C" void __tsan_read##bytes(void* at) { check(at, bytes, false); }     \
    extern "C" void __tsan_write##bytes(void* at) { check(at, bytes, true); }
ACCESS(1) ACCESS(2) ACCESS(4) ACCESS(8) ACCESS(16)
extern "C" void __tsan_read_range(void* at, long bytes) { check(at, bytes, false); }
extern "C" void __tsan_write_range(void* at, long bytes) { check(at, bytes, true); }
extern "C" void __tsan_init() {}

struct Location { const char* file; int line; };
#define UNDEFINED(name, what) \
    extern "C" void __ubsan_handle_##name##_abort(const Location* at) { fail(what, at->line); }
UNDEFINED(type_mismatch_v1, "a misaligned access")
UNDEFINED(out_of_bounds, "an index past the end of a fixed array")
UNDEFINED(shift_out_of_bounds, "a shift out of range")
UNDEFINED(add_overflow, "an integer overflow")
UNDEFINED(sub_overflow, "an integer overflow")
UNDEFINED(mul_overflow, "an integer overflow")
UNDEFINED(negate_overflow, "an integer overflow")
UNDEFINED(divrem_overflow, "a division by zero")

}  // namespace emulator
