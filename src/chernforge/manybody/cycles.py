"""A cluster's momenta as the product of two cyclic groups, which makes a tilted cluster a rectangular one."""

from functools import lru_cache

import numpy as np

from chernforge.arrays import Array
from chernforge.lattice.cluster import Cluster


@lru_cache(maxsize=32)
def cyclic_grid(cluster: Cluster) -> Array:
    """grid[m, n] numbers the momentum m g1 + n g2; each momentum appears once."""
    multiples = cluster.index(np.arange(1, cluster.sites + 1)[:, None, None] * cluster.momenta)
    orders = (multiples == 0).argmax(axis=0) + 1
    cycles = [np.roll(multiples[:order, k], 1) for k, order in enumerate(orders)]
    longest = cycles[int(orders.argmax())]
    grids = (
        cluster.add[cycle[:, None], longest] for cycle in cycles if len(cycle) * len(longest) == cluster.sites
    )
    return next(grid for grid in grids if len(np.unique(grid)) == cluster.sites)
