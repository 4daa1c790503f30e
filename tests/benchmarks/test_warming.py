"""What the stage `compile` leaves in CuPy's cache is what the later stages ask for."""

from benchmarks import warming
from gpumod.backend import select_backend
from gpumod.backend.cuda.launcher import Launcher


def test_a_launch_asks_for_a_module_that_was_compiled_ahead(stand_in, monkeypatch):
    gpu, modules = select_backend("cuda"), []

    def recording(real=gpu.xp.RawModule, **options):
        modules.append(options)  # CuPy's cache is keyed by these
        return real(**options)

    monkeypatch.setattr(gpu.xp, "RawModule", recording)
    monkeypatch.setattr(gpu, "launch", Launcher(gpu.xp, gpu.index))
    assert warming.compile_kernel("uniform") == len(modules) == 2
    monkeypatch.setattr(gpu, "launch", Launcher(gpu.xp, gpu.index))  # as in a new process
    gpu.uniform(4, 0)
    assert len(modules) == 3 and modules[2] in modules[:2]
