"""Rough times in seconds, by which work is cut up and routed. No result depends on them."""

LARGEST_SIZE = 800  # Beyond this, a single triangle falls so far out of the cache that LAPACK wins.
LARGEST_FACTORED_DOUBLED = 24  # Of complex matrices. Beyond, twice the work outweighs the lanes.
DETERMINANT_SHARE = 1 / 7  # Of the time of a spectrum.


def lane_seconds(n: int) -> float:
    """Estimate the time of one spectrum of size n on lanes."""
    return 1e-9 * (15 + 1.5 * n**2 + 0.028 * n**3)


def lapack_seconds(n: int) -> float:
    """Estimate the time of one spectrum of size n on LAPACK."""
    return 1e-6 * (0.7 + 0.035 * n**2)


def moment_seconds(n: int) -> float:
    """Estimate NumPy's time for the moments of one time sample of n channels."""
    return 1e-9 * n * (1 + n / 32)


def matrices_per_task(n: int) -> int:
    """Return how many matrices of size n fill whole lanes, and take about two milliseconds."""
    return 8 * (1 + int(2e-3 / (8 * 3 * lane_seconds(n))))
