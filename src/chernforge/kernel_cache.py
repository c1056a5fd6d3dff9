"""A place for compiled kernels where Numba finds none, as in a container without a home folder."""

import atexit
import os
from pathlib import Path


def ensure_kernel_cache() -> None:
    """Numba caches beside the package or in the user's cache folder, and fails if it can write to neither."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or f"{os.environ.get('HOME', '/')}/.cache")
    places = (Path(__file__).parent, user_cache, user_cache.parent)
    if "NUMBA_CACHE_DIR" not in os.environ and not any(os.access(place, os.W_OK) for place in places):
        from tempfile import TemporaryDirectory

        folder = TemporaryDirectory(prefix="chernforge-kernels-")
        atexit.register(folder.cleanup)
        os.environ["NUMBA_CACHE_DIR"] = folder.name
