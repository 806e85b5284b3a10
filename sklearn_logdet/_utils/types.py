"""Type aliases."""

from typing import Any

import numpy as np

Array = np.ndarray
Input = Any  # What a user has passed, in any of the forms that we read.
Estimator = Any  # scikit-learn ships no types, and any object with its methods will do.
