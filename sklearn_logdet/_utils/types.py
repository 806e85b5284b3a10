"""Type aliases."""

import numpy as np

Array = np.ndarray
