"""Every algorithm by name. To add one, write its `fit` and list it in its module's table."""

from apkscan.training.algorithms.classical import CLASSICAL
from apkscan.training.algorithms.neural import NEURAL
from apkscan.training.algorithms.trees import TREES

ALGORITHMS = NEURAL | CLASSICAL | TREES
