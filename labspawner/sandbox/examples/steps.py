"""A step of the examples: one person's call to the REST API, described as data."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

ADMIN = "admin"


@dataclass(frozen=True)
class Step:
    what: str
    """Its name in the record of what was done, and in the list of what was left out."""
    who: str
    method: str
    path: str
    body: Mapping[str, object] = field(default_factory=dict)
    lab: str | None = None
    """It is taken only if this lab is one that the examples made."""
    after: "Step | None" = None
    """It is taken only if that step was."""
    subject: str | None = None
    """The path of what it makes or changes, if that has a `state` to wait for."""
    until: tuple[str, ...] = ()
    """The states of its subject in which the step is over."""
    to_be_refused: bool = False
    otherwise: "Step | None" = None
    """What to try if it is refused."""
    needs_gpu: bool = False
    needs_users: tuple[str, ...] = ()
    """Those who must exist on the hub, besides the one who takes it."""

    @property
    def is_new_lab(self) -> bool:
        return self.path == "labs"

    def then(self, *later: "Step") -> list["Step"]:
        """This step, and those that make no sense without it."""
        return [self, *(replace(each, after=each.after or self) for each in later)]


def in_days(days: int) -> str:
    return (datetime.now(UTC) + timedelta(days)).date().isoformat()


@dataclass(frozen=True)
class ExampleLab:
    """A lab's name and owner, with a method for each kind of step in it."""

    name: str
    owner: str

    def step(self, what: str, who: str, method: str, path: str, /, **body: object) -> Step:
        path = f"labs/{self.name}/{path}".rstrip("/")
        needs_gpu = bool(body.get("gpus"))
        return Step(
            f"{what} in {self.name}", who, method, path, body, self.name, needs_gpu=needs_gpu
        )

    def create(self, size: str, tenant: str | None) -> Step:
        """If its owner is refused, an admin makes it in this tenant, of the default size."""
        by_admin = Step(
            f"the lab {self.name}",
            ADMIN,
            "POST",
            "labs",
            {"name": self.name, "owner": self.owner, "tenant": tenant},
            self.name,
            subject=f"labs/{self.name}",
            until=("ready",),
            needs_users=(self.owner,),
        )
        return replace(
            by_admin,
            what=f"the size of {self.name}",
            who=self.owner,
            body={"name": self.name, "size": size, "anyway": True},
            otherwise=by_admin,
        )

    def resize(self, **sizing: object) -> Step:
        return self.step("a larger budget", self.owner, "PATCH", "", anyway=True, **sizing)

    def member(self, user: str, role: str, **more: object) -> Step:
        path = f"members/{user}"
        return self.step(f"{user} as {role}", self.owner, "PUT", path, role=role, **more)

    def volume(self, name: str, size: str) -> Step:
        return self.step(f"the volume {name}", self.owner, "POST", "volumes", name=name, size=size)

    def lock(self, volume: str) -> Step:
        path = f"volumes/{volume}"
        return self.step(f"the lock on {volume}", self.owner, "PATCH", path, read_only=True)

    def notebook(self, who: str, name: str, **options: object) -> Step:
        step = self.step(f"{who}'s notebook {name}", who, "POST", "notebooks", name=name, **options)
        until = ("waiting", "running") if options.get("wait") else ("running",)
        return replace(step, subject=f"{step.path}/{who}/{name}", until=until)

    def refused_notebook(self, who: str, name: str, **options: object) -> Step:
        step = self.step(
            f"the refusal of {who}'s {name}", who, "POST", "notebooks", name=name, **options
        )
        return replace(step, to_be_refused=True)

    def stop(self, who: str, name: str) -> Step:
        step = self.step(f"the stop of {who}'s {name}", who, "DELETE", f"notebooks/{who}/{name}")
        return replace(step, subject=step.path, until=("stopped",))

    def ask(self, who: str, name: str) -> Step:
        """Ask those who hold what a waiting notebook needs."""
        return self.step(f"{who}'s question to the holders", who, "POST", "ask", name=name)

    def job(self, who: str, name: str, script: str, until: str | None, **options: object) -> Step:
        """Submit a shell script, and wait for it to reach a state, if one is given."""
        command = ["sh", "-c", script]
        step = self.step(
            f"the job {name}", who, "POST", "jobs", name=name, command=command, **options
        )
        return replace(step, subject=f"{step.path}/{name}", until=(until,) if until else ())

    def book(self, **booking: object) -> Step:
        return self.step("a booking", self.owner, "POST", "bookings", **booking)

    def cancel(self, who: str, job: str) -> Step:
        step = self.step(f"the cancellation of {job}", who, "DELETE", f"jobs/{job}")
        return replace(step, subject=step.path, until=("cancelled",))
