"""Derive the constants of `_linalg/rational.py`: python -m tests.linalg.poles."""

import mpmath

mp = mpmath.mp.clone()
mp.dps = 250


def upper_half(least, degree):
    """Return the poles above the middle of the range, over that middle, and residue over pole."""
    modulus = 1 - mp.mpf(least) ** 2
    period, middle = mp.ellipk(modulus), mp.sqrt(least)
    steps = (period * (2 * k + 1) / (4 * degree + 2) for k in range(2 * degree + 1))
    points = [mp.ellipfun("dn", step, m=modulus) / middle for step in steps]
    # A numerator p and a monic denominator q, with p(x) = log(x) q(x) at each point.
    rows = [
        [x**k for k in range(degree + 1)] + [-mp.log(x) * x**k for k in range(degree)]
        for x in points
    ]
    found = list(mp.lu_solve(mp.matrix(rows), [mp.log(x) * x**degree for x in points]))
    p, q = found[: degree + 1], [*found[degree + 1 :], 1]
    roots = sorted(map(mp.re, mp.polyroots(q, maxsteps=500, extraprec=800, asc=True)), reverse=True)
    residues = (mp.polyval(p, x, asc=True) / mp.polyval(q, x, True, asc=True)[1] for x in roots)
    return [(float(-x), float(own / x)) for x, own in zip(roots, residues, strict=True) if x < -1]


if __name__ == "__main__":
    for least, degree in ((1 / 256, 16), (1e-6, 32)):
        print(*upper_half(least, degree), sep=",\n", end="\n\n")
