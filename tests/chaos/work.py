"""Thirty people who do random things, and complain about any failure that is not explained."""

import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import count
from random import Random

import requests

PEOPLE = [f"person-{number}" for number in range(30)]
TENANTS = {"physics": PEOPLE[:15], "biology": PEOPLE[15:]}
ENDLESS = ["sleep", "3600"]
"""Some spare jobs run this, so that other work gets their room only if they give way."""
_NOTEBOOKS = ("a", "b", "c")
_MOST_LABS = 12
_BACK_OFF_SECONDS = 0.5
_WEIGHTS = {
    "create": 3, "share": 8, "unshare": 1, "launch": 20, "wait": 5, "stop": 20, "resize": 4,
    "submit": 4, "cancel": 1, "add_volume": 2, "delete_volume": 2, "delete": 1, "look": 6,
    "restore": 2, "make_spare": 3, "book": 8, "use_booking": 8, "cancel_booking": 1,
}  # fmt: skip


class Department:
    """What the people know of each other."""

    def __init__(self, sandbox, observer, journal, waitlist):
        self.sandbox, self.observer, self.journal = sandbox, observer, journal
        self.waitlist = waitlist
        """The length at which they keep it."""
        self.members = {}
        """For each lab, its owner and then the others."""
        self.bereft = []
        """The owners of the labs that were deleted."""
        self.bookings = []
        """The lab and the end of each that was accepted."""
        self.serials = count()
        self.killed_at = None
        """While the hub is away."""
        self.sign_in()

    def sign_in(self):
        self.clients = {
            name: self.sandbox.user(name, [tenant])
            for tenant, names in TENANTS.items()
            for name in names
        }


class Worker:
    def __init__(self, department, seed):
        self._department, self._journal = department, department.journal
        self._random, self._session = Random(seed), requests.Session()

    def do_something(self):
        random, members = self._random, dict(self._department.members)
        (self._action,) = random.choices(list(_WEIGHTS), list(_WEIGHTS.values()))
        if len(members) < _MOST_LABS // 2:
            self._action = "create"
        elif self._action == "create" and len(members) >= _MOST_LABS:
            self._action = "delete"
        elif random.random() < self._urge_to_queue():
            self._action = "submit" if random.random() < 0.7 else "wait"
        labs, now = sorted(members), datetime.now(UTC)
        if self._action in ("use_booking", "cancel_booking"):
            labs = [lab for lab, end in self._department.bookings if end > now] or labs
        self._lab = random.choice(labs or [None])
        people = members.get(self._lab, PEOPLE)
        self._owner, self._member = people[0], random.choice(people)
        getattr(self, f"_{self._action}")()

    def _urge_to_queue(self):
        """A short waitlist gets most of their work, and the rest goes on beside it."""
        return 0.85 * (self._department.observer.waiting() < self._department.waitlist)

    def _create(self):
        name, owner = f"lab-{next(self._department.serials)}", self._random.choice(PEOPLE)
        if self._ask(owner, "POST", "labs", {"name": name, **self._budget()}):
            self._department.members[name] = [owner]
            self._journal.created.append((name, None))

    def _resize(self):
        self._in_lab(self._owner, "PATCH", "", self._budget())

    def _delete(self):
        # Half of the labs last for the whole run, and the rest come and go.
        if self._lab in list(self._department.members)[: _MOST_LABS // 2]:
            return
        ends = [("lab", self._lab), ("deletion", self._lab), "lab deletion"]
        if self._in_lab(self._owner, "DELETE", f"?confirm={self._lab}", ends=ends):
            self._department.bereft.append(self._owner)
            self._department.members.pop(self._lab, None)

    def _share(self):
        other = self._random.choice([each for each in PEOPLE if each != self._owner])
        role = self._random.choice(["editor", "launcher"])
        if self._in_lab(self._owner, "PUT", f"/members/{other}", {"role": role}):
            self._department.members.get(self._lab, []).append(other)

    def _unshare(self):
        member = self._member
        if self._in_lab(
            self._owner, "DELETE", f"/members/{member}", ends=[("member", self._lab, member)]
        ):
            with suppress(KeyError, ValueError):
                self._department.members[self._lab].remove(member)

    def _launch(self, wait=False, least_gpus=0):
        random = self._random
        # A name belongs to one lab. Some are used in several, to be refused for that.
        name = random.choice(_NOTEBOOKS) + f"-{self._lab}" * (random.random() < 0.9)
        body = {"name": name, "wait": wait, "workspace": {"size": "2Gi"}}
        body |= self._amounts(least_gpus)
        if random.random() < 0.3 and (volume := self._any("volumes", kind="data")):
            body["volumes"] = [{"name": volume["name"]}]
        self._in_lab(
            self._member, "POST", "/notebooks", body, ends=[("launch", self._member, name)]
        )

    def _wait(self):
        self._launch(wait=True)

    def _stop(self):
        if each := self._any(
            "notebooks", state=self._random.choice(["running"] * 6 + ["starting", "waiting"])
        ):
            user, name = each["user"], each["name"]
            who = self._random.choice([user, self._owner])
            self._in_lab(who, "DELETE", f"/notebooks/{user}/{name}", ends=[("stop", user, name)])

    def _submit(self, least_gpus=0):
        random = self._random
        command = ["sleep", str(random.randint(0, 2))]
        body = {"command": command, "requeue": random.random() < 0.5, **self._amounts(least_gpus)}
        if random.random() < 0.1:
            body["array"] = "0-2"
        if random.random() < 0.25:
            body["spare"] = True
            if "array" not in body and random.random() < 0.3:
                body["command"] = ENDLESS
        elif random.random() < 0.5:
            # Its card can then be booked for afterwards.
            body["minutes"] = 0.5
        if job := self._in_lab(self._member, "POST", "/jobs", body):
            self._journal.submitted.append((self._lab, job["name"]))

    def _cancel(self):
        if job := self._any("jobs", ended=None):
            name = job["name"]
            self._in_lab(self._owner, "DELETE", f"/jobs/{name}", ends=[("job", self._lab, name)])

    def _make_spare(self):
        if job := self._any("jobs", state="waiting", spare=False):
            self._in_lab(job["user"], "PATCH", f"/jobs/{job['name']}", {"spare": True})

    def _book(self):
        random = self._random
        start = datetime.now(UTC) + timedelta(seconds=random.choice([0, 0, 5, 20]))
        body = {
            "gpus": random.choice([1, 1, 2]),
            "start": random.choice([start.isoformat(timespec="seconds")] * 3 + ["earliest"]),
            "hours": random.choice([0.01, 0.015]),
        }
        if booking := self._in_lab(self._owner, "POST", "/bookings", body):
            self._department.bookings.append((self._lab, datetime.fromisoformat(booking["end"])))
            self._journal.booked.append((self._lab, booking["id"]))

    def _use_booking(self):
        self._random.choice([self._launch, self._submit])(least_gpus=1)

    def _cancel_booking(self):
        if booking := self._any("bookings"):
            id = booking["id"]
            self._in_lab(self._owner, "DELETE", f"/bookings/{id}", ends=[("booking", id)])

    def _add_volume(self):
        # Few names, so that some are those of volumes in the trash.
        body = {"name": f"data-{self._random.randrange(4)}", "size": "5Gi"}
        if volume := self._in_lab(self._member, "POST", "/volumes", body):
            self._journal.created.append((self._lab, volume["claim"]))

    def _delete_volume(self):
        if volume := self._any("volumes", mounted_by=[]):
            name, who = volume["name"], volume.get("user") or self._owner
            ends = [("deletion", self._lab), ("volume", self._lab, name)]
            self._in_lab(who, "DELETE", f"/volumes/{name}?confirm={name}", ends=ends)

    def _restore(self):
        owner = self._random.choice([self._owner, *self._department.bereft[-1:]])
        items = (self._ask(owner, "GET", "lab-trash", is_a_glance=True) or {}).get("items")
        if items and (item := self._random.choice(items)):
            is_back = self._ask(owner, "POST", f"lab-trash/{item['id']}/restore")
            if is_back and item["kind"] == "lab":
                self._department.members[item["lab"]] = [owner]

    def _look(self):
        self._in_lab(self._member, "GET", self._random.choice(["", "/jobs", "/activity", "/usage"]))

    def _budget(self):
        size = self._random.randint(2, 8)
        amounts = {
            "cpu": size,
            "memory": f"{3 * size}Gi",
            "vram": f"{4 * size}Gi",
            "disk": f"{size**3}Gi",
        }
        return {"resources": amounts, "anyway": True}

    def _amounts(self, least_gpus):
        random = self._random
        amounts = {"cpu": random.choice([0.5, 1, 2]), "memory": f"{random.randint(1, 6)}Gi"}
        if gpus := max(least_gpus, random.choice([0, 0, 1, 1, 2])):
            amounts |= {"gpus": gpus, "vram": f"{random.randint(2, 10)}Gi"}
        return amounts

    def _any(self, what, **wanted):
        listed = self._ask(self._owner, "GET", f"labs/{self._lab}/{what}", is_a_glance=True) or {}
        items = [each for each in listed.get("items", ()) if wanted.items() <= each.items()]
        return self._random.choice(items) if items else None

    def _in_lab(self, user, method, path, body=None, ends=()):
        return self._ask(user, method, f"labs/{self._lab}{path}", body, ends)

    def _ask(self, user, method, path, body=None, ends=(), is_a_glance=False):
        """The answer, if it was a success. `ends` names what the request may put an end to."""
        department, journal, began = self._department, self._journal, time.time()
        try:
            response = self._session.request(
                method,
                f"{department.sandbox.url}/hub/api/{path}",
                json=body,
                headers={"Authorization": f"token {department.clients[user].token}"},
                timeout=120,
            )
            if response.status_code == 500 and department.killed_at:
                # JupyterHub cancels the requests that it has in hand when it is stopped.
                response.raise_for_status()
            answer = response.json() if response.content else {"done": True}
        except requests.RequestException as error:
            for each in ends:
                journal.note(each, began)
            if not (department.killed_at or journal.has("kill", began)):
                journal.violation(f"{method} {path} got no answer from the hub: {error!r}")
            time.sleep(_BACK_OFF_SECONDS)
            return None
        for each in () if 400 <= response.status_code < 500 else ends:
            journal.note(each, began)
        failures = [each.get("problem") for each in (answer, *answer.get("items", ()))]
        if not response.ok:
            failures.append({**answer, "code": (answer.get("reasons") or [{}])[0].get("code")})
        for failure in filter(None, failures):
            if not (failure["code"] and _is_a_sentence(failure.get("message"))):
                journal.violation(f"{method} {path} showed a failure without words: {failure}")
        if not is_a_glance:
            journal.count("Operations", self._action)
            journal.count("Answers", "done" if response.ok else failures[-1]["code"])
        if (
            response.status_code == 404
            and "no lab named" in answer["message"]
            and user == self._owner
        ):
            # Its deletion went through, though the answer was lost.
            department.members.pop(self._lab, None)
        if response.status_code in (403, 503):
            time.sleep(_BACK_OFF_SECONDS)
        return answer if response.ok else None


def _is_a_sentence(text):
    return bool(text) and text.endswith(".") and "{" not in text and "injected" not in text
