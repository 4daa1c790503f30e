"""The launcher refuses what a kernel would misread, and the backend keeps to its GPU."""

import gc
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from gpumod.backend import CPU, select_backend
from gpumod.backend.cuda.launcher import Launcher
from tests.backend.cases import matrix


def arguments(xp, **changed):
    """Those of column_sums."""
    good = {"table": xp.ones((4, 2)), "factors": xp.ones(4), "rows": 4, "width": 2, "span": 2}
    return list((good | {"sums": xp.zeros(2)} | changed).values())


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda xp: {"extra": 1}, TypeError, "takes 6 arguments, not 7"),
        (lambda xp: {"table": np.ones((4, 2))}, TypeError, "table must be a CuPy array"),
        (lambda xp: {"table": None}, TypeError, "table must be a CuPy array"),
        (lambda xp: {"table": xp.ones((2, 4)).T}, TypeError, "table must be C-contiguous"),
        (lambda xp: {"table": xp.ones((4, 2), int)}, TypeError, "float or double, not int64"),
        (lambda xp: {"factors": xp.ones(4, "f4")}, TypeError, "factors must be .* double, not"),
        (lambda xp: {"sums": xp.ones(2, "f4")}, TypeError, "sums must be .* double, not"),
        (lambda xp: {"rows": 4.0}, TypeError, "rows must be a host int64"),
        (lambda xp: {"rows": xp.asarray(4)}, TypeError, "rows must be a host int64"),
        (lambda xp: {"span": np.int64(2**32 + 2)}, OverflowError, "int32|too large"),
    ],
)
def test_bad_arguments_are_refused(cuda, change, error, message):
    with pytest.raises(error, match=message):
        cuda.launch("column_sums", (1,), *arguments(cuda.xp, **change(cuda.xp)))


def test_grids_and_flags_are_checked(cuda):
    good = arguments(cuda.xp)
    with pytest.raises(ValueError, match="grid"):
        cuda.launch("column_sums", (1, 2**16), *good)
    with pytest.raises(TypeError, match="template"):
        cuda.launch("column_sums", (1,), *good, PACKED=True)
    cuda.launch("column_sums", (1, 0), *good)  # CuPy would run one block
    assert good[-1].tolist() == [0, 0]
    cuda.launch("column_sums", (1,), *good)
    assert good[-1].tolist() == [4, 4]


def test_a_bound_kernel_is_checked_like_any_other(cuda):
    xp = cuda.xp
    numbers, labels = xp.zeros(3), xp.zeros(3, np.int32)
    with pytest.raises(TypeError, match="bound to all its arrays"):
        cuda.launch.bind("uniform", 0, 3)
    with pytest.raises(TypeError, match="numbers must be an array of float or double"):
        cuda.launch.bind("uniform", 0, 3, labels)
    launch = cuda.launch.bind("uniform", 0, 3, numbers)
    with pytest.raises(TypeError, match="takes 3 arguments, not 4"):
        launch((1,), 1)
    with pytest.raises(ValueError, match="grid"):
        launch((-1,))
    launch((1,))
    assert numbers.tolist() == CPU.uniform(3, 0).tolist()


@pytest.mark.parametrize("dtype", [None, np.float64])
@pytest.mark.parametrize("rows", [0, 5, 2**21 + 1], ids=["empty", "small", "too large to pin"])
def test_any_host_array_is_uploaded(cuda, rows, dtype):
    host = np.arange(2 * rows, dtype=">i4").reshape(2, rows).T
    uploaded = cuda.asarray(host, dtype)
    assert uploaded.flags.c_contiguous and uploaded.dtype == (dtype or np.int32)
    assert np.array_equal(cuda.to_host(uploaded), host)


def test_arrays_are_downloaded_together(cuda):
    hosts = [np.array([True, False, True]), np.arange(6.0).reshape(2, 3), np.empty(0, np.int32)]
    flags, table, nothing = map(cuda.asarray, hosts)
    got = cuda.download(flags, table.T, nothing, table[1, 2])
    for one, other in zip(got, [hosts[0], hosts[1].T, hosts[2], np.array(5.0)], strict=True):
        np.testing.assert_array_equal(one, other, strict=True)
        assert one.flags.aligned


def test_only_what_is_called_is_compiled_and_only_once(stand_in, monkeypatch):
    xp, compiled = select_backend("cuda").xp, []

    def recording(real=xp.RawModule, **options):
        compiled.extend(options["name_expressions"])
        return real(**options)

    monkeypatch.setattr(xp, "RawModule", recording)
    launch = Launcher(xp, 0)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: launch("column_sums", (1,), *arguments(xp)), range(8)))
    assert compiled == ["column_sums<double>"]


def test_steps_run_on_their_own_gpu(stand_in):
    first, second, csr = select_backend("cuda:0"), select_backend("cuda:1"), matrix("ragged")
    rows = second.entry_rows(csr.to(first).to(second))
    assert (rows.device.id, stand_in.current) == (1, 0)
    np.testing.assert_array_equal(second.to_host(rows), CPU.entry_rows(csr))
    with pytest.raises(TypeError, match="on GPU 0, not on GPU 1"):
        first.entry_rows(csr.to(second))
    with second.active():
        good = arguments(second.xp)
    with pytest.raises(RuntimeError, match="GPU 1 was not current"):
        second.launch("column_sums", (1,), *good)


def test_threads_on_their_own_streams_agree(cuda):
    csr = matrix("hubs", "real")
    resident = csr.to(cuda)
    cuda.synchronize()

    def components(_):
        with cuda.xp.cuda.Stream(non_blocking=True):
            return cuda.to_host(cuda.components(resident))

    with ThreadPoolExecutor(2) as pool:
        for result in pool.map(components, range(4)):
            np.testing.assert_array_equal(result, CPU.components(csr))


@pytest.fixture
def pool(cuda, request):
    if request.config.getoption("--no-pool"):
        pytest.skip("--no-pool turns the pool off")
    return cuda.xp.get_default_memory_pool()


def test_free_memory_honours_the_pools_limit(cuda, pool):
    step = 2**20
    gc.collect()
    pool.free_all_blocks()
    limit, unlimited = pool.get_limit(), cuda.free_memory()
    pool.set_limit(size=pool.total_bytes() + 8 * step)
    try:
        before = cuda.free_memory()
        held = cuda.xp.empty(4 * step, np.uint8)
        assert cuda.free_memory() == before - held.nbytes < unlimited
        with pytest.raises(MemoryError):
            cuda.uniform(before // 8, 0)
        del held
        assert cuda.free_memory() == before
    finally:
        pool.set_limit(size=limit)


def test_a_backend_holds_no_memory(cuda, pool):
    gc.collect()
    before, csr = pool.used_bytes(), matrix("hubs").to(cuda)
    cuda.prepare_product(csr, csr.degrees, np.float32)
    assert pool.used_bytes() > before
    del csr
    assert pool.used_bytes() == before


def test_a_pickled_backend_is_the_same_backend(cuda):
    assert pickle.loads(pickle.dumps(cuda)) is cuda
