"""One lab, for a program that submits and follows jobs. This is `labclient`'s public face."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from labspawner.client.hub import HubClient, HubError

Result = TypeVar("Result")

_POLL_SECONDS = 1
_OUTAGE_SECONDS = 600
_OVERLAP = 500
_PAGE = "200"
_RUNS_ONLY_READ = (
    "A notebook's or job's token can only read bookings. An owner can book and cancel on the lab's "
    "page of the hub, or with LAB_TOKEN set to a token from the hub's Token page."
)


class Lab:
    """A lab on a hub. In a notebook or a job it needs no arguments.

    Elsewhere, what is left out comes from LAB_NAME, LAB_URL and LAB_TOKEN. Labs and jobs are the
    dicts that the REST API gives, and every failure is a `HubError`.
    """

    def __init__(
        self, name: str | None = None, *, url: str | None = None, token: str | None = None
    ) -> None:
        self._hub = HubClient.signed_in("LAB", url, token)
        self._run: dict[str, Any] = {}
        self.name: str = name or os.environ.get("LAB_NAME") or self._only_lab()

    def status(self) -> dict[str, Any]:
        """The lab, with its budget and what is used of it."""
        return self._call("GET")

    def run(
        self, command: Sequence[str] | None = None, *, inherit: bool = True, **options: Any
    ) -> dict[str, Any]:
        """Submit a job. `options` are its keys in the REST API, such as `name`, `gpus`, `notebook`.

        With `inherit`, a job that is submitted from a notebook or job gets its environment,
        workspace, volumes, variables, secrets and working folder, but not its CPU, memory or GPUs.
        """
        return self.submit(self.job_body(command, inherit=inherit, **options))

    def job_body(
        self, command: Sequence[str] | None = None, *, inherit: bool = True, **options: Any
    ) -> dict[str, Any]:
        """What `run` would submit, to `check` first."""
        if isinstance(command, str):
            raise TypeError('The command is a list, such as ["python", "train.py"].')
        given = {key: value for key, value in options.items() if value is not None}
        if command is not None:
            given["command"] = list(map(os.fspath, command))
        if inherit and self._hub.is_a_run:
            given = _inheriting(self.this_run(), given)
        return given

    def check(self, body: dict[str, Any]) -> dict[str, Any]:
        """Whether a job `fits` now or `waits`, with the hub's `message` and `advice`."""
        return self._call("POST", "check", body=body, **{"for": "job"})

    def submit(self, body: dict[str, Any]) -> dict[str, Any]:
        return self._call("POST", "jobs", body=body)

    def jobs(self, *, everyones: bool = False, **filters: str) -> list[dict[str, Any]]:
        """Your jobs, the latest first. `filters` are those of the REST API, such as `title`."""
        query = filters if everyones else {"mine": "true", **filters}
        return list(self._call("GET", "jobs", **query)["items"])

    def tasks(self, name: str, state: str | None = None) -> list[dict[str, Any]]:
        """An array's tasks. Each is a job, named as in "sweep_3"."""
        return self.tasks_and_waiting(name, state)[0]

    def tasks_and_waiting(self, name: str, state: str | None) -> tuple[list[dict[str, Any]], str]:
        tasks: list[dict[str, Any]] = []
        while True:
            query = {"state": state or "", "offset": str(len(tasks)), "limit": _PAGE}
            page = self._call("GET", "jobs", name, "tasks", **query)
            tasks += page["items"]
            if len(tasks) >= page["total"] or not page["items"]:
                return tasks, page["waiting"]

    def runs(self, name: str) -> list[dict[str, Any]]:
        """A job's latest runs that have ended, the latest first."""
        return list(self._call("GET", "jobs", name, "runs")["items"])

    def job(self, name: str) -> dict[str, Any]:
        return self._call("GET", "jobs", name)

    def logs(self, name: str, run: int | None = None) -> str:
        """The end of a job's output, or of one of its `runs`."""
        query = {} if run is None else {"run": run}
        return self._hub.text("labs", self.name, "jobs", name, "logs", **query)

    def follow(self, name: str) -> Iterator[str]:
        """A job's output in pieces as it comes, until the job has ended."""
        printed = ""
        # A wrong address is told at once.
        self.job(name)
        while True:
            job = _patiently(lambda: self.job(name))
            log = _patiently(lambda: self.logs(name))
            if new := _what_is_new(printed, log):
                yield new
            printed = log or printed
            if job["ended"]:
                return
            time.sleep(_POLL_SECONDS)

    def wait(self, name: str, timeout: float | None = None) -> dict[str, Any]:
        """The job once it has ended, however that was. Raises `TimeoutError` after `timeout` s."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        job = self.job(name)
        while not job["ended"]:
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError(f"The job {name} is still {job['state']}.")
            time.sleep(min(_POLL_SECONDS, left))
            job = _patiently(lambda: self.job(name), deadline)
        return job

    def cancel(self, name: str, *, only_waiting: bool = False) -> dict[str, Any]:
        return self._call("DELETE", "jobs", name, waiting=str(only_waiting).lower())

    def run_again(self, name: str) -> dict[str, Any]:
        return self._call("POST", "jobs", name, "again")

    def extend(self, name: str, minutes: float) -> dict[str, Any]:
        """Give a job a longer time limit, counted from its start."""
        return self._call("PATCH", "jobs", name, body={"minutes": minutes})

    def set_spare(self, name: str, spare: bool = True) -> dict[str, Any]:
        """Make a job that waits a spare job, or an ordinary one again."""
        return self._call("PATCH", "jobs", name, body={"spare": spare})

    def requeue(self, name: str) -> dict[str, Any]:
        """Stop a job's run, after its signal, and queue it again."""
        return self._call("POST", "jobs", name, "requeue")

    def cards(self) -> list[dict[str, Any]]:
        """What is free of each card model."""
        return list(self._hub.call("GET", "lab-availability")["items"])

    def bookings(self) -> dict[str, Any]:
        """The lab's bookings as `items`, with the card-`hours` that they take of `most_hours`."""
        return self._call("GET", "bookings")

    def bookable(self, start: str | None = None, days: int = 7) -> list[dict[str, Any]]:
        """For each card model, the `periods` from `start` on, with how many are `free` in each."""
        query = {"start": start or "", "days": str(days)}
        return list(self._call("GET", "booking-timeline", **query)["items"])

    def booking_calendar(self) -> str:
        """The lab's bookings in the iCalendar format."""
        return self._hub.text("labs", self.name, "booking-calendar")

    def book(self, **options: Any) -> dict[str, Any]:
        """Book cards. `options` are `gpus`, `gpu_model`, `start`, and `end` or `hours`."""
        body = {key: value for key, value in options.items() if value is not None}
        return self._change_bookings("POST", body=body)

    def cancel_booking(self, id: str) -> None:
        self._change_bookings("DELETE", id)

    def this_run(self) -> dict[str, Any]:
        """The notebook or job that this program runs in."""
        self._run = self._run or self._hub.call("GET", "lab-run")
        return self._run

    def secrets(self) -> list[dict[str, Any]]:
        """The names of your secrets and of the shared ones. No value can be read back."""
        return list(self._call("GET", "secrets")["items"])

    def set_secret(self, name: str, value: str, *, shared: bool = False) -> dict[str, Any]:
        return self._call("PUT", "secrets", name, body={"value": value, "shared": shared})

    def delete_secret(self, name: str, *, shared: bool = False) -> None:
        self._call("DELETE", "secrets", name, body={"shared": shared})

    def _call(self, method: str, *path: str, body: object = None, **query: str) -> dict[str, Any]:
        return self._hub.call(method, "labs", self.name, *path, body=body, **query)

    def _change_bookings(self, method: str, *path: str, body: object = None) -> dict[str, Any]:
        try:
            return self._call(method, "bookings", *path, body=body)
        except HubError as error:
            if self._hub.is_a_run and error.answer.get("status") == 403:
                raise HubError({**error.answer, "message": _RUNS_ONLY_READ}) from None
            raise

    def _only_lab(self) -> str:
        if self._hub.is_a_run:
            return str(self.this_run()["lab"])
        names = [each["name"] for each in self._hub.call("GET", "labs", limit=10)["items"]]
        if len(names) != 1:
            listed = f" Yours include {', '.join(names)}." if names else ""
            raise HubError({"message": f"Name the lab, with --lab or in LAB_NAME.{listed}"})
        return str(names[0])


def _inheriting(run: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """A job's options over those of the run that submits it. Lists and variables add up."""
    inherited = dict(run["job_options"])
    if given.get("profile", inherited.get("profile")) != inherited.get("profile"):
        inherited = {key: inherited[key] for key in inherited if key not in run["profile_keys"]}
    if "workspace" in given:
        inherited.pop("workspace_of", None)
    # A name is a variable or a secret, and the one that is given now wins.
    if isinstance(inherited.get("secrets"), list):
        variables = given.get("env") or ()
        inherited["secrets"] = [each for each in inherited["secrets"] if each not in variables]
    if isinstance(inherited.get("env"), dict):
        kept = inherited["env"].keys() - set(given.get("secrets") or ())
        inherited["env"] = {name: inherited["env"][name] for name in sorted(kept)}
    options = {**inherited, **given}
    if isinstance(given.get("env"), dict) and isinstance(inherited.get("env"), dict):
        options["env"] = {**inherited["env"], **given["env"]}
    for key in ("secrets", "configurations", "volumes"):
        if isinstance(given.get(key), list) and isinstance(inherited.get(key), list):
            named = {_name_of(each): each for each in (*inherited[key], *given[key])}
            options[key] = list(named.values())
    has_same_home = options.get("workspace_of") == inherited.get("workspace_of")
    # Outside the pod, this process's folder means nothing to a job.
    if "LAB_KIT" in os.environ and has_same_home and "workspace" not in given:
        options["working_folder"] = _in_the_job(given.get("working_folder", "."))
    return options


def _name_of(entry: Any) -> str:
    return str(entry.get("name") if isinstance(entry, dict) else entry)


def _in_the_job(folder: str) -> str:
    """A folder as a job finds it: below the home, if it is there."""
    try:
        path, home = Path(folder).resolve(), Path.home().resolve()
    except FileNotFoundError:
        raise HubError({"message": "The working folder has been deleted. Go to another."}) from None
    return str(path.relative_to(home) if home in (path, *path.parents) else path)


def _patiently(call: Callable[[], Result], deadline: float = float("inf")) -> Result:
    """The answer to a call that outlasts a restart of the hub."""
    deadline = min(deadline, time.monotonic() + _OUTAGE_SECONDS)
    while True:
        try:
            return call()
        except HubError as error:
            if not error.is_outage or time.monotonic() >= deadline:
                raise
        time.sleep(_POLL_SECONDS)


def _what_is_new(printed: str, log: str) -> str:
    """The part of a log that was not printed yet. A long log loses its start as it grows."""
    if log.startswith(printed):
        return log[len(printed) :]
    return log.rpartition(printed[-_OVERLAP:])[2]
