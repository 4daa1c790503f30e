"""What a run may ask for when its edges are on Dask's workers."""

from gpumod.backend.contract.device import refuse_on_dask
from gpumod.settings import Settings

# Each of these is None unless it was given, and then needs the spectrum or single edges.
_WHOLE = ("min_size", "max_size", "dimensions", "imbalance", "density")


def check_shardable(settings: Settings, call: str | None) -> None:
    """Refuse, by name, what needs all the edges in one place. That may be the `call` itself."""
    asked = {
        call: call is not None,
        f"method={settings.method!r}": settings.method != "regularized",
        f"structure={settings.structure!r}": settings.structure.sign <= 0,
        "refine=False": not settings.is_default,
        f"solver={settings.solver!r}": settings.solver != "auto",
    } | {name: getattr(settings, name, None) is not None for name in _WHOLE}
    for name, is_asked in asked.items():
        if name and is_asked:
            refuse_on_dask(name)
