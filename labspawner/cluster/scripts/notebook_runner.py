"""Runs a notebook file in a job, and saves its results after each cell.

It uses the image's nbclient, which comes with JupyterLab.
"""

import difflib
import json
import os
import re
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from labspawner.cluster.scripts.exit_codes import NO_SUCH_NOTEBOOK, NOT_A_NOTEBOOK

_COLOURS = re.compile(r"\x1b\[[0-9;]*m")


def _tell_of_absence(path: Path) -> None:
    print(f"There is no notebook file {path.absolute()}.")
    folder = path.parent if path.parent.is_dir() else Path()
    others = [str(each) for pattern in ("*.ipynb", "*/*.ipynb") for each in folder.glob(pattern)]
    for other in difflib.get_close_matches(str(path), others, n=1):
        print(f"Did you mean {other}?")


def _give_parameters(notebook: Any, parameters: "dict[str, Any]", new_cell: Any) -> None:
    """Set them in a cell after the one tagged "parameters", or else first, as Papermill does."""
    kept = [cell for cell in notebook.cells if "injected-parameters" not in _tags(cell)]
    place = max((at for at, cell in enumerate(kept, 1) if "parameters" in _tags(cell)), default=0)
    if not place:
        print('No cell is tagged "parameters", so a cell that sets one of them will undo it.')
    source = "\n".join(f"{name} = {value!r}" for name, value in parameters.items())
    cell = new_cell(source, metadata={"tags": ["injected-parameters"]})
    if notebook.nbformat_minor < 5:
        cell.pop("id", None)
    notebook.cells = [*kept[:place], cell, *kept[place:]]


def _tags(cell: Any) -> "list[str]":
    return list(cell.metadata.get("tags", ()))


def _run(path: Path, results: Path, parameters: "dict[str, Any]") -> int:
    import nbformat
    from nbclient import NotebookClient
    from nbclient.exceptions import CellExecutionError, DeadKernelError

    files: Any = nbformat
    try:
        notebook = files.read(str(path), as_version=4)
    except (AttributeError, ValueError, nbformat.ValidationError) as error:
        print(f"{path} cannot be read as a notebook: {error}")
        return NOT_A_NOTEBOOK
    if parameters:
        if notebook.metadata.get("kernelspec", {}).get("language", "python") != "python":
            print("Only a Python notebook takes parameters.")
            return 1
        _give_parameters(notebook, parameters, files.v4.new_code_cell)
    # Or results of an earlier run would pass for this one's.
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.update(outputs=[], execution_count=None)

    def save(**_given: Any) -> None:
        unfinished = results.with_name(f".{results.name}.part")
        files.write(notebook, str(unfinished))
        unfinished.replace(results)

    class Client(NotebookClient):
        def output(self, outs: Any, msg: Any, display_id: Any, cell_index: int) -> Any:
            if msg["msg_type"] == "stream":
                print(msg["content"]["text"], end="")
            return super().output(outs, msg, display_id, cell_index)

    client = Client(notebook, resources={"metadata": {"path": path.parent}}, on_cell_executed=save)
    try:
        save()
    except OSError as error:
        print(f"The results cannot be written to {results}: {error.strerror}")
        return 1
    try:
        client.execute()
    except (CellExecutionError, DeadKernelError) as error:
        print(_COLOURS.sub("", str(error)))
        return 1
    finally:
        save()
        print(f"The results are in {results}.")
    return 0


def _main(given: str, results: str, parameters: str) -> int:
    path = Path(given)
    if not path.is_file():
        _tell_of_absence(path)
        return NO_SUCH_NOTEBOOK
    if find_spec("nbclient"):
        return _run(path, path.with_name(results), json.loads(parameters))
    # Some images keep Jupyter in another environment than the one that is first on PATH.
    jupyter = shutil.which("jupyter")
    python = Path(jupyter).resolve().with_name("python3") if jupyter else Path(sys.executable)
    if python.exists() and python != Path(sys.executable):
        words = Path("/proc/self/cmdline").read_bytes().split(b"\0")[1:-1]
        os.execv(python, [bytes(python), *words])
    print("This environment has no nbclient, which runs notebook files.")
    return 127


if __name__ == "__main__":
    sys.exit(_main(*sys.argv[1:]))
