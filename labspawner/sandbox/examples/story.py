"""What the example people do.

The story is a list of acts. The scenes of an act are played at the same time, and the steps of a
scene in order. Jobs are shell scripts that print and sleep, since they cost far less than a
JupyterLab. Those that never end have `requeue`, which brings them back when the sandbox restarts.
"""

from dataclasses import replace

from labspawner.sandbox.examples.hardware import Hardware
from labspawner.sandbox.examples.steps import ADMIN, ExampleLab, Step, in_days

Scene = list[Step]
Act = list[Scene]

MAIN_PERSON = "ana"
VISION = ExampleLab("example-vision", MAIN_PERSON)
SPEECH = ExampleLab("example-speech", "ben")
COURSE = ExampleLab("example-course", "ines")
ARCHIVE = ExampleLab("example-archive", "maya")
EMPTY = ExampleLab("example-empty", MAIN_PERSON)
GROUP = "example-interns"
STUDENTS = [f"student-{number:02}" for number in range(1, 43)]

_FOREVER = "echo Example job: it holds its share and does nothing.; sleep infinity"
_TRAINING = (
    "i=0; while i=$((i + 1));"
    ' do echo "Example step $i: loss 0.$((100000 + 800000000 / (1000 + i)))";'
    " [ $i -lt 1500 ] || sleep 2; done"
)
_OUT_OF_MEMORY = "echo Loading the model; echo 'Example error: CUDA out of memory' >&2; exit 1"
_NO_FILE = "echo 'Example error: labels.csv: No such file or directory' >&2; exit 2"
_DATASETS = [{"name": "datasets", "read_only": True}]
_SMALL = {"cpu": 1, "memory": "2Gi"}
_LARGE = {"cpu": 4, "memory": "16Gi"}


def acts(hardware: Hardware, tenant: str | None) -> list[Act]:
    sizes = {VISION: "L", SPEECH: "XXL", COURSE: "XL", ARCHIVE: "M", EMPTY: "S"}
    return [
        [[lab.create(size, tenant)] for lab, size in sizes.items()],
        [_vision(hardware), _speech(), _course(), _archive()],
        [*_finished_jobs(hardware), *_notebooks(hardware), _holders(hardware)],
        [_waiters(hardware), _later_jobs(), _spare_work(hardware), _admin()],
    ]


def maintenance(node: str) -> Step:
    body = {"deadline": in_days(2), "reason": "Example: a new GPU driver"}
    path = f"lab-admin/nodes/{node}/maintenance"
    return Step("a node's maintenance", ADMIN, "PUT", path, body)


def booking(hardware: Hardware) -> Step:
    start = f"{in_days(2)}T09:00Z"
    return VISION.book(gpus=2, gpu_model=hardware.share["gpu_model"], start=start, hours=9)


def _vision(hardware: Hardware) -> Scene:
    vram = 4 * hardware.large_vram + 2 * hardware.small_vram
    interns = ("omar", "priya")
    group = Step(
        f"the group {GROUP}",
        ADMIN,
        "POST",
        f"groups/{GROUP}",
        {"users": interns},
        needs_users=interns,
    )
    return [
        VISION.resize(resources={"cpu": 40, "memory": "160Gi", "vram": vram, "disk": "500Gi"}),
        VISION.member("ben", "editor"),
        VISION.member("maya", "launcher"),
        VISION.member("carla", "launcher"),
        VISION.member("dmitri", "viewer", ends=in_days(30)),
        VISION.member("maya", "editor"),
        *group.then(VISION.step("a group", "ana", "PUT", f"groups/{GROUP}", role="launcher")),
        *VISION.volume("datasets", "200Gi").then(VISION.lock("datasets")),
        VISION.volume("checkpoints", "80Gi"),
    ]


def _speech() -> Scene:
    return [
        SPEECH.member("noor", "editor"),
        SPEECH.member("ana", "viewer"),
        SPEECH.volume("recordings", "120Gi"),
    ]


def _course() -> Scene:
    roster = "\n".join([*STUDENTS, "ana,editor"])
    defaults = {"cpu": 1, "memory": "2Gi", "workspace": {"size": "2Gi"}}
    limit = {"cpu": 2, "memory": "4Gi", "running": 1}
    return [
        COURSE.step("the students", "ines", "POST", "roster", text=roster),
        COURSE.step("the defaults", "ines", "PUT", "defaults", **defaults),
        COURSE.step("the member limit", "ines", "PUT", "member-limit", **limit),
        COURSE.step("the end date", "ines", "PUT", "end", ends=in_days(75)),
        COURSE.step("an invitation", "ines", "POST", "invitations", role="launcher"),
        *COURSE.volume("handouts", "5Gi").then(COURSE.lock("handouts")),
    ]


def _archive() -> Scene:
    return [
        ARCHIVE.member("ana", "editor"),
        ARCHIVE.volume("results", "30Gi"),
    ]


def _finished_jobs(hardware: Hardware) -> list[Scene]:
    def done(who: str, name: str, until: str = "succeeded", /, **options: object) -> Step:
        return VISION.job(who, name, f"echo Example job {name}: done", until, **_SMALL, **options)

    chain = done("ana", "download").then(
        *done("ana", "resize-images", after="download").then(
            done("ana", "build-index", after="resize-images")
        )
    )
    broken_chain = VISION.job("carla", "merge-labels", _NO_FILE, "failed", **_SMALL).then(
        done("carla", "label-report", "failed", after="merge-labels")
    )
    sweep = [
        done("ana", "sweep-1", **hardware.share),
        done("ana", "sweep-2", **hardware.share),
        VISION.job("ana", "sweep-3", _OUT_OF_MEMORY, "failed", **hardware.share),
    ]
    cancelled = VISION.job("ben", "wrong-config", _FOREVER, "running", **_SMALL).then(
        VISION.cancel("ben", "wrong-config")
    )
    others = [done("omar", "count-classes"), done("maya", "export-onnx")]
    return [chain, broken_chain + cancelled, sweep + others]


def _notebooks(hardware: Hardware) -> list[Scene]:
    student = STUDENTS[6]
    return [
        VISION.notebook("ana", "figures").then(VISION.stop("ana", "figures")),
        [VISION.notebook("carla", "segment", **hardware.share)],
        COURSE.notebook(student, "homework").then(
            COURSE.refused_notebook(student, "project", memory="12Gi")
        ),
    ]


def _holders(hardware: Hardware) -> Scene:
    """Five large cards are taken. Besides ben's there are three, which is all that he can ask."""
    card = {**hardware.large_card, **_LARGE}
    return [
        VISION.job("ana", "pretrain", _TRAINING, "running", requeue=True, **card),
        VISION.job("maya", "train-detector", _FOREVER, "running", requeue=True, **card),
        SPEECH.job("ben", "train-asr", _FOREVER, "running", requeue=True, **card),
        SPEECH.job("ben", "train-vocoder", _FOREVER, "running", requeue=True, **card),
        VISION.notebook("ana", "finetune", **card),
    ]


def _waiters(hardware: Hardware) -> Scene:
    card = {**hardware.large_card, **_LARGE}
    waiting = VISION.notebook("ben", "attention-maps", wait=True, **card)
    return [
        VISION.refused_notebook("ben", "attention-maps", **card),
        *waiting.then(VISION.ask("ben", "attention-maps")),
        VISION.job("carla", "train-segmenter", _FOREVER, None, requeue=True, **card),
        SPEECH.job("noor", "train-diarizer", _FOREVER, None, requeue=True, **card),
    ]


def _spare_work(hardware: Hardware) -> Scene:
    """Its lab has no VRAM left."""
    return [
        SPEECH.job(
            "noor",
            "sweep-rates",
            _FOREVER,
            "running",
            spare=True,
            requeue=True,
            **_SMALL,
            **hardware.share,
        )
    ]


def _later_jobs() -> Scene:
    done = "echo Example job: done"
    evaluate = VISION.job("ana", "evaluate", done, None, after="pretrain", **_SMALL)
    return [
        VISION.job(
            "omar", "augment", _FOREVER, "running", requeue=True, volumes=_DATASETS, **_SMALL
        ),
        *replace(evaluate, needs_gpu=True).then(
            VISION.job("ana", "write-report", done, None, after="evaluate", **_SMALL)
        ),
        VISION.job("maya", "weekly-backup", done, None, not_before=in_days(3), **_SMALL),
        *VISION.job("ana", "old-baseline", done, None, not_before=in_days(1), **_SMALL).then(
            VISION.cancel("ana", "old-baseline")
        ),
    ]


def _admin() -> Scene:
    reason = "Example: its grant has ended"
    return [ARCHIVE.step("the suspension", ADMIN, "PUT", "suspension", reason=reason)]
