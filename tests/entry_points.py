"""NetworkX finds the backend in the installed metadata, which a checkout alone does not have."""

from importlib.metadata import entry_points

from tests.data import unavailable


def require_backend():
    """Without the entry points the test skips, or fails in CI."""
    if not entry_points(group="networkx.backends", name="gpumod"):
        unavailable("needs the backend's entry points: pip install -e .")
