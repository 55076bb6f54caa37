"""examples/check-gpu.ipynb, run by a real kernel with PyTorch for the CPU from conda-forge."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from tests.rig.sandbox import programs

NOTEBOOK = Path(__file__).parents[3] / "examples" / "check-gpu.ipynb"
PACKAGES = ("python=3.12", "pytorch-cpu=2", "nomkl", "nbclient", "ipykernel")

# No machine has all the causes, so each further one is played by changing what PyTorch says.
OTHER_CAUSES = """
os.environ["LAB_GPUS"] = "1"
print(diagnose())
torch.version.cuda, has_driver = "12.4", lambda: False
print(diagnose())
has_driver = lambda: True
print(diagnose())
torch.cuda.is_available, torch.cuda.get_device_name = lambda: True, lambda: "Card"
torch.cuda.mem_get_info = lambda: (0, 2**32)
print(diagnose())
"""


@pytest.mark.long
def test_it_tells_the_causes_apart_and_trains_on_the_cpu(tmp_path):
    notebook = json.loads(NOTEBOOK.read_text())
    notebook["cells"].append({**notebook["cells"][-1], "id": "more", "source": OTHER_CAUSES})
    copy = tmp_path / "copy.ipynb"
    copy.write_text(json.dumps(notebook))
    folder = programs(PACKAGES)
    told = {"LAB_NAME": "vision", "LAB_GPUS": "0", "LAB_VRAM_MIB": "4096"}
    env = {"PATH": f"{folder}:/usr/bin:/bin", "HOME": str(tmp_path), **told}
    subprocess.run([folder / "jupyter-execute", "--inplace", copy], env=env, check=True)

    outputs = [
        each for cell in json.loads(copy.read_text())["cells"] for each in cell.get("outputs", ())
    ]
    printed = "".join("".join(each["text"]) for each in outputs if each["name"] == "stdout")
    unasked, trained, cpu_only, no_driver, too_old, working = printed.splitlines()
    assert unasked.startswith("No GPU was asked for.")
    assert int(re.fullmatch(r"Trained on cpu: (\d+)% .*", trained)[1]) > 95
    assert "is a CPU-only build" in cpu_only
    assert "has no GPU driver" in no_driver
    assert "cannot use it" in too_old
    assert "Your share, from lab vision, is 4096 MiB" in working
