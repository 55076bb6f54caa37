"""The people, labs and requests of a deadline week, on a hub whose every card is held."""

from datetime import UTC, datetime, timedelta
from itertools import count, starmap
from random import Random

from benchmarks.calls import Calls, launch_all, several_at_once

RTX, A100 = "NVIDIA GeForce RTX 3090", "NVIDIA A100-SXM4-80GB"
VRAM = {RTX: 24576, A100: 81920}
WHOLE_RTX = {"gpus": 1, "gpu_model": RTX, "vram": VRAM[RTX]}
PEOPLE_IN_A_LAB = 5
COMMAND = ["sleep", "3600"]
# Every fourth lab has this much VRAM beyond what it holds, so its waiters wait on its budget too.
_TIGHT_MIB = VRAM[A100]
_ROOMY_MIB = 8 * VRAM[A100]


class Week:
    def __init__(self, hub, names, lab_names, cards):
        """`cards` has the model of each card. A notebook is launched to hold each."""
        self.hub, self.call = hub, Calls(hub)
        self.random, self._numbers = Random(0), count()
        self.people = self.call.new_people(names)
        self._labs = {
            person: lab_names[number // PEOPLE_IN_A_LAB]
            for number, person in enumerate(self.people)
        }
        self.holders = [
            (self.people[number % len(names)], f"holder-{number}", model)
            for number, model in enumerate(cards)
        ]
        self.unused = []
        """The holders whose card started nothing when it was freed."""
        for number, name in enumerate(lab_names):
            self._create_lab(name, _ROOMY_MIB if number % 4 else _TIGHT_MIB)
        self.hold(self.holders)

    def lab_of(self, person):
        return f"labs/{self._labs[person]}"

    def hold(self, holders):
        def launch(person, name, model):
            body = {"name": name, "gpus": 1, "gpu_model": model, "vram": VRAM[model]}
            return person, self.lab_of(person), body

        launch_all(self.call, starmap(launch, holders))

    def release(self, holder):
        person, name, _model = holder
        self.call(person, "DELETE", f"{self.lab_of(person)}/notebooks/{person.name}/{name}")

    def ask(self):
        """A share of a card of one of five sizes, a whole card of either model, or two."""
        choice = self.random.choice
        gpus = choice(
            [
                *({"gpus": 1, "vram": f"{size}Gi"} for size in (2, 4, 8, 12, 16)),
                WHOLE_RTX,
                WHOLE_RTX,
                {"gpus": 1, "gpu_model": A100, "vram": VRAM[A100]},
                {**WHOLE_RTX, "gpus": 2},
            ]
        )
        return {**gpus, "cpu": choice([1, 2, 4]), "memory": choice(["4Gi", "8Gi", "16Gi"])}

    def job(self):
        """Most have a time limit, and one in twenty may not start before tomorrow."""
        body = {"name": f"job-{next(self._numbers)}", "command": COMMAND, **self.ask()}
        if minutes := self.random.choice([30, 120, 480, None]):
            body["minutes"] = minutes
        if self.random.random() < 0.05:
            body["not_before"] = (datetime.now(UTC) + timedelta(days=1)).isoformat()
        return body

    def fill_the_waitlist(self, entries):
        """One in twenty is a notebook."""
        requests = []
        for number in range(entries):
            person = self.people[number % len(self.people)]
            if self.random.random() < 0.05:
                body = {"name": f"waiter-{number}", "wait": True, **self.ask()}
                requests.append((person, "POST", f"{self.lab_of(person)}/notebooks", body))
            else:
                requests.append((person, "POST", f"{self.lab_of(person)}/jobs", self.job()))
        answers = several_at_once(lambda request: self.call(*request), requests)
        assert all(each["state"] == "waiting" for each in answers)

    def _create_lab(self, name, spare_mib):
        held = sum(VRAM[model] for person, _, model in self.holders if self._labs[person] == name)
        budget = {"cpu": 200, "memory": "800Gi", "disk": "2000Gi", "vram": held + spare_mib}
        lab = self.hub.admin.create_lab(name, resources=budget, anyway=True)
        members = [person.name for person in self.people if self._labs[person] == name]
        self.call(self.hub.admin, "POST", f"{lab.path}/roster", {"text": "\n".join(members)})
