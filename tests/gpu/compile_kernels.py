"""Compile each kernel to PTX for the very arguments that it is launched with; print the results as JSON."""

import json
from types import SimpleNamespace

import numpy as np
from numba import cuda
from numba.cuda import dispatcher
from numba.cuda.typing.typeof import typeof

from chernforge import cuda_runtime

CAPABILITY = (7, 5)
compiled = {}


def compile_instead(kernel, work, *arguments, **options):
    signature = tuple(typeof(argument) for argument in arguments)
    if (kernel.__name__, signature) not in compiled:
        compiled[kernel.__name__, signature] = cuda.compile_ptx(kernel.py_func, signature, cc=CAPABILITY)[0]


def launch_everything():
    from chernforge.bands.invariants.harmonics import family_of
    from chernforge.bands.invariants.two_band.cuda_degree import degrees_on_card
    from chernforge.formats.open import model
    from chernforge.lattice.cluster import Cluster
    from chernforge.manybody.cuda_operator import CudaOperator
    from chernforge.manybody.operator import Tables
    from chernforge.manybody.sector import Sector
    from chernforge.manybody.space import Space

    sector = Sector(Space(Cluster.of("3x3"), 3), 0)
    for dtype, lanes in ((np.complex128, 1), (np.complex64, 3)):
        operator = CudaOperator(Tables(sector), np.ones((lanes, 9, 4, 4)), dtype)
        x, ones = operator.zeros(), np.ones(lanes)
        operator.apply(x, x)
        operator.combine(x, ones, x, ones, x)
    haldane = model("haldane")
    degrees_on_card(family_of(haldane), haldane.coefficients({"m": np.arange(3.0)}))


if __name__ == "__main__":
    # Numba asks the card for its capability even where one is given. Host arrays have the same types.
    dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=CAPABILITY)
    cuda.to_device = np.asarray
    cuda_runtime.SIMULATED, cuda_runtime.launch = True, compile_instead
    launch_everything()
    print(json.dumps([(name, ptx) for (name, _), ptx in compiled.items()]))
