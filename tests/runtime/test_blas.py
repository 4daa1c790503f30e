from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from gpumod.runtime.blas import blas_is_held, one_blas_thread


def threads():
    """Of NumPy's and SciPy's. FAISS brings a BLAS of its own, whose setting is per thread."""
    ours = (
        x for x in threadpool_info() if x["user_api"] == "blas" and "faiss" not in x["filepath"]
    )
    return {found["num_threads"] for found in ours}


@pytest.fixture(autouse=True)
def the_user_chose_three():
    with threadpool_limits(3, "blas"):
        if threads() != {3}:
            pytest.skip("this BLAS has no setting for its threads")
        yield


def test_the_setting_comes_back_after_an_error():
    with pytest.raises(KeyError), one_blas_thread():
        assert threads() == {1}
        raise KeyError
    assert threads() == {3}
    assert not blas_is_held()


def test_overlapping_holders_leave_the_setting_as_it_was():
    turn = Barrier(2, timeout=60)

    def outlast():
        with one_blas_thread():
            seen = threads()
            turn.wait()
            turn.wait()
        return seen

    with ThreadPoolExecutor(1) as pool:
        with one_blas_thread():
            later = pool.submit(outlast)
            turn.wait()
            with one_blas_thread():
                pass
            assert threads() == {1}
        turn.wait()
        assert later.result() == {1}
    assert threads() == {3}
