"""The checks themselves: each fault planted here must be caught."""

import numpy as np
import pytest

from tests.emulation.modules import KernelError
from tests.emulation.stand_in import PINNED_BYTES, cupy

PLANTED = """
struct alignas(16) Wide { int at[4]; };
__global__ void planted(int fault, int* out) {
    __shared__ int staged[64];
    const int i = threadIdx.x;
    if (fault == 1) out[i + 1] = 0;
    if (fault == 2) staged[i] = out[i - 1];
    if (fault == 3) staged[i + 1] = 0;
    if (fault == 4) out[i] = reinterpret_cast<Wide*>(out + 1)->at[0];
    if (fault == 5) out[i] = (i + 1) * (1 << 30);
    if (fault == 6) __shfl_xor_sync(0xffu << (i % 32 / 8 * 8), i, 8);
    if (fault == 7 && i == 5) return;
    if (fault == 8 && i < 32) __syncthreads();
    if (fault == 9 && i % 2) __syncwarp(~0u);
    if (fault == 9) __syncwarp(~0u);
    if (fault != 10) staged[i] = i;
    if (fault == 11) __syncwarp(~0u);
    if (fault != 11 && fault != 12) __syncthreads();
    out[i] = fault == 13 ? out[(i + 1) % 64] + 1 : staged[fault == 12 ? i ^ 1 : 63 - i];
}
"""


def launch(machine, fault, schedule=0):
    machine.checked, machine.schedule = True, schedule
    out = cupy.zeros(64, np.int32)
    kernel = cupy.RawModule(code=PLANTED, name_expressions=["planted"]).get_function("planted")
    kernel((2,), (64,), (np.int32(fault), out))
    return out.tolist()


@pytest.mark.parametrize("schedule", [0, 1])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (1, "write outside"),
        (2, "read outside"),
        (3, "past the end of a fixed array|race"),
        (4, "misaligned"),
        (5, "overflow"),
        (6, "mask leaves out"),
        (7, "never come"),
        (8, "different barriers"),
        (9, "different calls"),
        (11, "race"),
        (12, "race"),
    ],
)
def test_a_planted_fault_stops_the_launch(stand_in, fault, message, schedule):
    with pytest.raises(KernelError, match=message):
        launch(stand_in, fault, schedule)
    assert launch(stand_in, 0, schedule) == list(range(63, -1, -1))


def test_shared_memory_starts_poisoned(stand_in):
    launch(stand_in, 0)
    assert max(launch(stand_in, 10)) < 0


def test_a_race_on_global_memory_shows_in_the_order_of_threads(stand_in):
    assert launch(stand_in, 13, 0) != launch(stand_in, 13, 1)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda gpu, host: gpu + host,
        lambda gpu, host: host + gpu,
        lambda gpu, host: gpu @ host,
        lambda gpu, host: gpu + [1, 2, 3],  # noqa: RUF005
        lambda gpu, host: host[gpu.argsort()],
        lambda gpu, host: np.asarray(gpu),
        lambda gpu, host: gpu.__setitem__(slice(None), host),
        lambda gpu, host: gpu.__setitem__([0, 0, 1], gpu),
        lambda gpu, host: cupy.concatenate([gpu, host]),
        lambda gpu, host: cupy.where(host > 0, gpu, 0),
        lambda gpu, host: cupy.sqrt(host),
        lambda gpu, host: cupy.zeros(gpu.argmax()),
        lambda gpu, host: range(gpu.argmax()),
        lambda gpu, host: gpu.max(initial=0),
        lambda gpu, host: cupy.divide(gpu, gpu, where=gpu > 0),
        lambda gpu, host: cupy.cumsum(gpu),
        lambda gpu, host: cupy.bincount(gpu.argsort(), gpu),
    ],
)
def test_a_planted_mix_up_is_refused(stand_in, mistake):
    host = np.array([0.5, 0.25, 2])
    with pytest.raises(TypeError):
        mistake(cupy.asarray(host), host)


def test_results_stay_on_the_gpu_until_asked_for(stand_in):
    numbers = cupy.arange(4.0)
    total, first = numbers.sum(), numbers[0]
    assert (type(total), total.ndim, type(first), stand_in.syncs) == (
        cupy.ndarray,
        0,
        type(total),
        0,
    )
    assert (float(total), len(numbers[numbers > 0]), stand_in.syncs) == (6, 3, 2)


def test_memory_lives_as_long_as_its_last_view(stand_in):
    before = stand_in.live_bytes
    view = cupy.empty(1024).reshape(32, 32)[3:].T
    view += 1
    assert stand_in.live_bytes == before + 8192
    assert cupy.isnan(view).all()
    del view
    assert stand_in.live_bytes == before


def test_a_batched_product_pays_for_its_transpose(stand_in):
    slabs = cupy.ones((4, 1024, 2))
    before = stand_in.live_bytes
    slabs.transpose(0, 2, 1) @ slabs
    assert stand_in.peak_bytes >= before + slabs.nbytes


def test_a_large_host_array_is_never_pinned(stand_in):
    for upload in (cupy.asarray, cupy.array):
        with pytest.raises(TypeError, match="pin"):
            upload(np.zeros(PINNED_BYTES + 1, np.uint8))


@pytest.mark.parametrize(
    "code", ["x // 2", "i // 0.5", "1 // (x + 1)", "x //= 2", "cupy.floor_divide(x, 2)"]
)
def test_floor_division_of_floats_is_refused(stand_in, code):
    names = {"cupy": cupy, "x": cupy.arange(4.0), "i": cupy.arange(4)}
    assert (names["i"] // 2).tolist() == [0, 0, 1, 1]
    with pytest.raises(TypeError, match="rounds // on floats"):
        exec(code, names)


@pytest.mark.parametrize(
    ("code", "operations", "waits"),
    [
        ("cupy.empty(3); cupy.empty_like(x); x[1:]; x[0]; x.reshape(2, 2).T; x.view(int)", 0, 0),
        ("x.astype(float, copy=False); cupy.asarray(x); cupy.ascontiguousarray(x)", 0, 0),
        ("cupy.zeros(3); cupy.full(3, 1); cupy.arange(3); cupy.zeros_like(x)", 4, 0),
        ("x + 1; 1 - x; -x; x > 0; x @ x; cupy.sqrt(x); np.sqrt(x)", 7, 0),
        ("x += 1; x *= x; x.fill(0); x.sort(); x[0] = 1; cupy.copyto(x, x + 1)", 7, 0),
        ("x[1:] += 1", 2, 0),  # Python assigns the slice back
        ("cupy.add(x, x, out=x); cupy.add(x, x, x); x.sum(out=x[0]); x.clip(0, 1, out=x)", 4, 0),
        ("cupy.modf(x, out=(x[:], x[:]))", 1, 0),
        (
            "x.copy(); x.astype(int); x.reshape(2, 2).T.ravel(); cupy.ascontiguousarray(x[::2])",
            4,
            0,
        ),
        ("x.sum(); cupy.stack([x, x]); cupy.allclose(x, x); cupy.array_equal(x, x)", 4, 0),
        ("x[i]; x[i] = 0; cupy.add.at(x, i, 1)", 3, 0),
        ("x[[0, 1]]; x[np.arange(2)] = 0", 4, 0),  # each index is uploaded
        ("cupy.asarray(np.ones(3)); cupy.array([1, 2])", 2, 0),
        ("x.set(np.ones(4))", 1, 1),
        ("x.get(); x.tolist(); float(x[0]); bool(x[0]); x[: i[0]]; cupy.asnumpy(x)", 0, 6),
        ("x[::2].get()", 1, 1),
        ("cupy.flatnonzero(x); cupy.where(x); cupy.unique(i); x[x > 0]", 5, 4),
        ("cupy.cuda.get_current_stream().synchronize()", 0, 1),
    ],
)
def test_operations_and_waits_are_counted(stand_in, code, operations, waits):
    names = {"cupy": cupy, "np": np, "x": cupy.arange(4.0), "i": cupy.arange(2)}
    stand_in.reset()
    exec(code, names)
    assert (stand_in.operations, stand_in.syncs, stand_in.launches) == (operations, waits, 0)


def test_a_launch_is_an_operation(stand_in):
    launch(stand_in, 0)
    assert (stand_in.launches, stand_in.operations) == (1, 2)  # with the zeros that it writes in


def test_reductions_that_would_be_compiled_are_recorded_with_their_caller(stand_in):
    numbers = cupy.arange(4.0)
    flags, counts = numbers > 0, numbers.astype(np.int32)
    numbers.sum(), numbers.mean(), counts.argmax(), counts.sum(dtype=np.int32), flags.cumsum()
    counts.astype(np.int64).sum()
    assert not stand_in.slow_reductions
    flags.any(), cupy.all(flags), np.sum(flags), flags.mean(), flags.argmax(), counts.sum()
    cupy.count_nonzero(flags)
    names, _, callers = zip(*stand_in.slow_reductions, strict=True)
    assert names == ("any", "all", "sum", "mean", "argmax", "sum", "count_nonzero")
    assert {caller.rpartition(":")[0] for caller in callers} == {__file__}
