import subprocess
import sys

import numpy as np
import pytest

from sklearn_logdet import LogDetSVC
from sklearn_logdet._utils import memory

X = np.arange(1.0, 10_001)[:, None, None]
UNDER_ULIMIT = """
import resource, numpy as np, psutil, sklearn_logdet
limit = psutil.Process().memory_info().vms + 2**30
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
sklearn_logdet.pairwise_divergences(np.arange(1.0, 20_001)[:, None, None])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce it")
def test_an_address_space_limit_is_a_prompt_refusal():
    result = subprocess.run([sys.executable, "-c", UNDER_ULIMIT], capture_output=True, text=True)
    assert "matrix of divergences needs 3.2 GB, but 1." in result.stderr


@pytest.mark.parametrize(
    ("line", "folder", "files", "cache"),
    [
        ("0::/slurm/job/step", "slurm/job", ("memory.max", "memory.current"), "inactive_file"),
        (
            "4:memory:/docker/id",
            "memory",
            ("memory.limit_in_bytes", "memory.usage_in_bytes"),
            "total_inactive_file",
        ),
    ],
    ids=["version 2, a parent's limit", "version 1, in a container"],
)
def test_a_cgroups_limit_is_a_prompt_refusal(tmp_path, monkeypatch, line, folder, files, cache):
    (tmp_path / "own").write_text(f"7:cpu,cpuacct:/\n{line}\n")
    (group := tmp_path / folder).mkdir(parents=True)
    (group / files[0]).write_text("2000000000\n")
    (group / files[1]).write_text("1500000000\n")
    active = cache.replace("inactive", "active")
    (group / "memory.stat").write_text(f"anon 5\n{cache} 50000000\n{active} 150000000\n")
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_CGROUP_ROOT", tmp_path)
    with pytest.raises(MemoryError, match=r"needs 1\.6 GB, but 0\.7 GB is free"):
        LogDetSVC().fit(X, np.arange(len(X)) % 2)
