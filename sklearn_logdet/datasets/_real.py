"""The data sets that ship with the package."""

from importlib import resources

import numpy as np
from sklearn.utils import Bunch

from .._descriptors.grouping import group_rows


def _load(name: str) -> Bunch:
    folder = resources.files(__package__)
    with (folder / name).open("rb") as file, np.load(file) as arrays:
        data = Bunch(**arrays)
    sections = (folder / "CREDITS.md").read_text(encoding="utf-8").split("## ")
    data.DESCR = next(section for section in sections if section.startswith(name))
    return data


def load_japanese_vowels() -> Bunch:
    """Load 640 utterances by nine speakers, each of 7 to 29 frames of 12 cepstrum coefficients.

    By Mineichi Kudo, Jun Toyama and Masaru Shimbo, doi:10.24432/C5NS47, under CC BY 4.0.

    Returns
    -------
    data : Bunch
        ``X`` (9961, 12) has one frame in each row, and ``groups`` its utterance. ``blocks``
        holds the same rows by utterance, ``y`` (640,) the speaker, and ``train`` (640,) marks the
        270 utterances of the official training set. ``DESCR`` gives the credit.

    Examples
    --------
    >>> from sklearn_logdet.datasets import load_japanese_vowels
    >>> len(load_japanese_vowels().blocks)
    640
    """
    data = _load("japanese_vowels.npz")
    data.blocks = group_rows(data.X, data.groups).blocks
    return data


def load_textures() -> Bunch:
    """Load photographs of brick, grass and gravel, from scikit-image's samples, under CC0.

    Returns
    -------
    data : Bunch
        ``images`` (3, 512, 512) of grey levels, their names ``y``, and the credit ``DESCR``.
    """
    return _load("textures.npz")
