"""The table of models that are fitted on each view, in the order of ``cv_results_``."""

from .base import Member
from .divergence import DivergenceMember
from .entries import EntriesMember, TangentMember
from .spatial import PowerMember, SpatialMember
from .waveform import SharpWaveformMember, WaveformMember

MEMBERS: list[type[Member]] = [
    DivergenceMember,
    TangentMember,
    SpatialMember,
    EntriesMember,
    PowerMember,
    WaveformMember,
    SharpWaveformMember,
]
