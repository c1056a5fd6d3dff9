"""Whether kernels can run on a CUDA card. Nothing heavy is imported until one is asked for."""

from functools import cache

from chernforge.errors import InputError, require_extra, unknown_name

DEVICES = ("cpu", "cuda")


@cache
def require_device(name: str) -> None:
    """Refuse a device that is unknown, or that this machine or this installation lacks."""
    if name not in DEVICES:
        raise unknown_name("device", name, DEVICES)
    if name == "cpu":
        return
    require_extra("gpu", "numba_cuda")
    from numba import cuda

    if not cuda.is_available():
        raise InputError(
            "CUDA is not available here: it needs an NVIDIA card, its driver and chernforge[gpu]; "
            "use the device cpu"
        )
    if not cuda.config.ENABLE_CUDASIM:
        require_extra("gpu", "cupy")
