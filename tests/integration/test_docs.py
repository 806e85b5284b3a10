"""Every snippet of the manual, and every example, runs."""

import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import mne
import nibabel
import numpy as np
import pandas as pd
import pytest

import sklearn_logdet
from benchmarks.data import DATA
from sklearn_logdet import datasets, plotting
from tests.helpers import needs_data

ROOT = Path(__file__).parents[2]
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text("utf-8")
]
pytestmark = pytest.mark.filterwarnings(
    "ignore:FigureCanvasAgg is non-interactive",
    "ignore::ResourceWarning",
    "ignore::pytest.PytestUnraisableExceptionWarning",
)


@pytest.fixture(autouse=True)
def user_files(tmp_path, monkeypatch):
    """Work in a folder with the files that a reader would bring."""
    monkeypatch.chdir(tmp_path)
    X, y = datasets.make_epochs(30, n_channels=4, n_times=400, separation=1, random_state=0)
    np.savez("epochs.npz", X=X, y=y)
    raw = mne.io.RawArray(np.hstack(X), mne.create_info(4, 100, "eeg"), verbose=False)
    raw.set_annotations(mne.Annotations(4.0 * np.arange(30), 0, np.array(["rest", "move"])[y]))
    raw.save("recording_raw.fif", verbose=False)
    pd.DataFrame(np.hstack(X).T).assign(
        id=np.repeat(np.arange(30), 400), kind=np.repeat(y, 400)
    ).to_csv("long.csv", index=False)
    tensors, labels = datasets.make_tensor_field((16, 16, 4), random_state=0)
    nibabel.Nifti1Image(tensors[..., *np.triu_indices(3)], np.eye(4)).to_filename(
        "dti_tensor.nii.gz"
    )
    np.save("tensors.npy", tensors[labels > 0])
    for k, image in enumerate(datasets.load_textures().images[:2, :128, :128]):
        plt.imsave(f"texture{k}.png", image, cmap="gray")
    yield
    plt.close("all")


SNIPPETS = {
    page.name: re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    for page in PAGES
}
for release in sorted((ROOT / "tests" / "fixtures").glob("*-manual.json")):
    for name, snippets in json.loads(release.read_text("utf-8")).items():
        if snippets != SNIPPETS.get(name):  # Programs that followed an earlier manual still work.
            SNIPPETS[f"{release.stem} {name}"] = snippets


@pytest.mark.parametrize("page", SNIPPETS)
def test_snippets(page):
    namespace = {"__name__": "__main__"}
    for snippet in SNIPPETS[page]:
        exec(compile(snippet, page, "exec"), namespace)
    assert len(namespace) > 3


def test_the_api_page_lists_every_public_name():
    listed = set(re.findall(r"^   (\w+)$", (ROOT / "docs" / "api.md").read_text(), re.MULTILINE))
    inner = ["divergences", "inspection", "linalg", "stats"]
    modules = [sklearn_logdet, plotting, datasets, *(getattr(sklearn_logdet, k) for k in inner)]
    assert listed == {name for module in modules for name in module.__all__} - set(inner)


def run(monkeypatch, script, *arguments):
    monkeypatch.setattr(sys, "argv", [script, *map(str, arguments)])
    return runpy.run_path(str(ROOT / "examples" / script), run_name="__main__")


COMMANDS = {
    "plot_quick_start.py": "epochs.npz",
    "plot_tuning.py": "epochs.npz",
    "plot_long_table.py": "long.csv --group id --label kind",
    "plot_textures.py": "texture0.png texture1.png",
    "plot_dti_segmentation.py": "dti_tensor.nii.gz --order fsl --frame fsl --output labels.nii.gz",
}
EEG_EXAMPLES = ["motor_imagery.py", "recentring.py"]


@pytest.mark.parametrize("own_file", [False, True])
@pytest.mark.parametrize("script", COMMANDS)
def test_examples(monkeypatch, capsys, script, own_file):
    run(monkeypatch, script, *COMMANDS[script].split() * own_file)
    assert re.search(r"accuracy (100|[89]\d)\.\d%|cluster sizes", capsys.readouterr().out)
    for figure in map(plt.figure, plt.get_fignums()):
        assert figure.get_suptitle() or figure.axes[0].get_title()


def test_simulated_eeg_example_recovers_the_hand_areas(monkeypatch, capsys):
    found = run(monkeypatch, "plot_eeg.py")
    assert re.search(r"accuracy [89]\d\.\d%", capsys.readouterr().out)
    agreement = np.corrcoef(found["lead_field"].T[:2], found["projection"].patterns_)[:2, 2:]
    assert abs(agreement).max(axis=1).min() > 0.9
    below_c3, below_c4 = (ax.get_title() for ax in found["axes"][1])
    assert "right hand" in below_c3
    assert "left hand" in below_c4


def test_live_example(monkeypatch, capsys):
    run(monkeypatch, "plot_live_session.py")
    assert re.search(r"accuracy 9\d\.\d%, with [2-4]\d of", capsys.readouterr().out)


@pytest.mark.parametrize("arguments", [[], ["tensors.npy"]])
def test_large_data_example(arguments):
    output = subprocess.check_output(
        [sys.executable, ROOT / "examples" / "large_data.py", *arguments], text=True
    )
    assert "finds the same: True" in output


@needs_data
@pytest.mark.parametrize("script", EEG_EXAMPLES)
def test_eeg_examples_on_edf_files(monkeypatch, capsys, script):
    run(monkeypatch, script, *[DATA / "original" / "S007R04.edf"] * 2)
    assert "accuracy" in capsys.readouterr().out


@pytest.mark.parametrize("script", EEG_EXAMPLES)
def test_eeg_examples_say_when_they_get_no_data(monkeypatch, script):
    def offline(*args, **kwargs):
        raise ConnectionError("no network")

    monkeypatch.setattr(mne.datasets.eegbci, "load_data", offline)
    with pytest.raises(SystemExit, match="Pass your own EDF files"):
        run(monkeypatch, script)


def test_no_example_is_left_out():
    assert {path.name for path in ROOT.glob("examples/*.py")} == {
        *COMMANDS,
        *EEG_EXAMPLES,
        "large_data.py",
        "plot_eeg.py",
        "plot_live_session.py",
    }


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_table_rows_match_their_header(page):
    for table in re.findall(r"(?:^\|.*\n)+", page.read_text("utf-8"), re.MULTILINE):
        widths = {len(re.findall(r"(?<!\\)\|", row)) for row in table.splitlines()}
        assert len(widths) == 1, table
