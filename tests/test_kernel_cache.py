import os
from pathlib import Path

from chernforge.kernel_cache import ensure_kernel_cache


def test_kernels_get_a_temporary_cache_only_where_nothing_is_writable(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(os, "access", lambda *_: True)
    ensure_kernel_cache()
    assert os.environ == {}
    monkeypatch.setattr(os, "access", lambda *_: False)
    ensure_kernel_cache()
    assert Path(os.environ["NUMBA_CACHE_DIR"]).is_dir()
