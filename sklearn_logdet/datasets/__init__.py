"""Real data that needs no download, and seeded generators."""

from ._generators import make_epochs, make_spd_classes, make_tensor_field
from ._real import load_japanese_vowels, load_textures

__all__ = [
    "load_japanese_vowels",
    "load_textures",
    "make_epochs",
    "make_spd_classes",
    "make_tensor_field",
]
