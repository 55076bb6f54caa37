"""Unmodified Snakemake with its Slurm plugin. `make test-snakemake` installs them."""

from tests.rig.login import in_a_terminal

WORKFLOW = """
rule report:
    input: "model.txt"
    output: "report.txt"
    shell: "cat {input} > {output}; echo reported >> {output}"

rule train:
    input: "data.txt"
    output: "model.txt"
    shell: "test -e mended; cat {input} > {output}; echo trained >> {output}"

rule prepare:
    output: "data.txt"
    shell: "echo prepared in $SLURM_JOB_ID > {output}"
"""
RUN = (
    "snakemake --executor slurm --jobs 2 --default-resources runtime=10 mem_mb=1000 "
    "--slurm-init-seconds-before-status-checks 3 --seconds-between-status-checks 3"
)


def test_a_workflow_of_three_steps_is_resumed_after_a_failure(lab):
    script = f"""
        {RUN} && exit 1
        touch mended
        {RUN}
        sacct -nP -o State
        cat report.txt
    """
    log = in_a_terminal(lab, script, {"Snakefile": WORKFLOW}, seconds=600).splitlines()
    first = lab.client.get(f"{lab.path}/jobs").body["items"][-2]
    assert log[-7:] == [
        *("COMPLETED", "FAILED", "COMPLETED", "COMPLETED"),
        *(f"prepared in {first['number']}", "trained", "reported"),
    ]
