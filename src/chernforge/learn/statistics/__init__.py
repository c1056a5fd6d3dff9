"""The statistical design method of Mertz and Valenti, for any label."""

from chernforge.learn.statistics.accumulators import Tally, tally
from chernforge.learn.statistics.dependence import joint_distribution, pearson, redundancy
from chernforge.learn.statistics.forest import forest_importance
from chernforge.learn.statistics.insulators import conduction
from chernforge.learn.statistics.labeller import BandLabeller, PhaseLabeller
from chernforge.learn.statistics.learned import draw_like, learned_yields
from chernforge.learn.statistics.products import product_features
from chernforge.learn.statistics.prototypes import prototype, surviving_noise
from chernforge.learn.statistics.reduced import reduction
from chernforge.learn.statistics.scores import distribution, importance
from chernforge.learn.statistics.space import Feature, Space
from chernforge.learn.statistics.ties import equal_distributions
from chernforge.learn.statistics.tree import decision_tree

__all__ = [
    "BandLabeller",
    "Feature",
    "PhaseLabeller",
    "Space",
    "Tally",
    "conduction",
    "decision_tree",
    "distribution",
    "draw_like",
    "equal_distributions",
    "forest_importance",
    "importance",
    "joint_distribution",
    "learned_yields",
    "pearson",
    "product_features",
    "prototype",
    "reduction",
    "redundancy",
    "surviving_noise",
    "tally",
]
