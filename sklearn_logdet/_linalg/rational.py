"""The logarithm as a sum of poles, on a range that ends at 1.

Each rule is the rational function of degree m that interpolates it at Zolotarev's 2 m + 1 points of
the range, as tests/linalg/poles.py derives it. Both err by less than 1e-13, and are exact at 1.
"""

from typing import NamedTuple

import numpy as np

from .._utils.types import Array

# The poles above the middle of the range, over that middle, and each residue over its pole. The
# other poles mirror them.
_OF_NARROW = (
    (1.298642426190805, 0.523447379060384),
    (2.2010436644466016, 0.5336021415271466),
    (3.7915576646625175, 0.556649418482166),
    (6.744899163563885, 0.5996402160580905),
    (12.729193077584114, 0.6788605668226673),
    (26.88635164052192, 0.8357609876440071),
    (72.43181511277442, 1.2061225803567295),
    (402.0340904545602, 2.5978533979279623),
)
_OF_WIDE = (
    (1.2708169694558078, 0.4793769647894127),
    (2.053046016258607, 0.480070488672038),
    (3.3202796908559784, 0.481510188225678),
    (5.379688103667995, 0.48380881682459836),
    (8.740916960162913, 0.48715631790033914),
    (14.25903305443324, 0.49185193326019033),
    (23.390290953352967, 0.49836252403885056),
    (38.66608578312778, 0.5074300654920254),
    (64.61402621399561, 0.520276737723356),
    (109.66846768043865, 0.5390147809869763),
    (190.5047210756917, 0.5675154484183655),
    (343.1613779679187, 0.6134051929694506),
    (656.9213209964569, 0.6932289536952326),
    (1406.76575957766, 0.8485713617503137),
    (3832.5208911593118, 1.2154201833531277),
    (21419.58332479892, 2.6021488895487925),
)


class Rule(NamedTuple):
    """From `least` to 1, log(x) is ``offset - sum(residues / (x + poles))``."""

    least: float
    poles: Array
    residues: Array
    offset: float


def _rule(least: float, upper_half: tuple[tuple[float, float], ...]) -> Rule:
    above, ratios = np.array(upper_half).T
    poles = np.sqrt(least) * np.append(1 / above, above)
    residues = poles * np.tile(ratios, 2)
    return Rule(least, poles, residues, float(np.sum(residues / (1 + poles))))


NARROW, WIDE = _rule(1 / 256, _OF_NARROW), _rule(1e-6, _OF_WIDE)
