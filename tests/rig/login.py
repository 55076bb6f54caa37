"""A job as a login node, for commands that a person would type in a notebook's terminal."""

from tests.rig.waiting import eventually


def in_a_terminal(lab, script, files=None, *, seconds=180, **options):
    """What a login shell prints. It is in a workspace that has these files."""
    writes = [
        f"cat > {name} <<'END_OF_FILE'\n{text}\nEND_OF_FILE" for name, text in (files or {}).items()
    ]
    # The sandbox's Python is on PATH only until a login shell has reset that.
    command = [
        "sh",
        "-c",
        'exec bash -lec "PATH=${PATH%%:*}:\\$PATH; $0"',
        "\n".join([*writes, script]),
    ]
    small = {"cpu": 0.5, "memory": "1Gi", "workspace": {"size": "1Gi"}}
    lab.submit("login", command=command, **small | options).expect(202)
    eventually(lambda: lab.job("login")["ended"], lambda: lab.log("login"), deadline=seconds)
    assert lab.job("login")["state"] == "succeeded", lab.log("login")
    return lab.log("login")
