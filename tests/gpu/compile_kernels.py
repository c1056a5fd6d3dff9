"""Compile each kernel to PTX for the very arguments that it is launched with; print the results as JSON."""

import json
from itertools import product
from types import SimpleNamespace

import numpy as np
from numba import cuda
from numba.cuda import dispatcher
from numba.cuda.typing.typeof import typeof

from chernforge import cuda_runtime

CAPABILITY = (7, 5)
compiled = {}


def compile_instead(kernel, work, *arguments):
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
    for dtype, lanes, keeps_table in product((np.complex128, np.complex64), (1, 3), (False, True)):
        operator = CudaOperator(Tables(sector), np.ones((lanes, 9, 4, 4)), dtype, keeps_table)
        page = operator.zeros(lanes)
        operator.recur(0, (page[0], page[0]), page, operator.zeros(lanes - 1), np.ones((2, lanes)))
        operator.add_up(page, np.ones((lanes,) * 3), page)
    haldane = model("haldane")
    degrees_on_card(family_of(haldane), haldane.coefficients({"m": np.arange(3.0)}))


if __name__ == "__main__":
    # Numba asks the card for its capability even where one is given. Host arrays have the same types.
    dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=CAPABILITY)
    cuda.to_device = np.asarray
    cuda_runtime.SIMULATED, cuda_runtime.launch = True, compile_instead
    cuda_runtime.launch_together = lambda kernel, work, lanes, *rest: compile_instead(kernel, work, *rest)
    launch_everything()
    print(json.dumps([(name, ptx) for (name, _), ptx in compiled.items()]))
