"""What people asked for and what was done to the system, for the checker to judge by."""

import threading
import time
from collections import Counter, defaultdict
from contextlib import contextmanager


class Journal:
    def __init__(self):
        self.counts = defaultdict(Counter)
        self.violations = []
        self.created = []
        """The labs and data volumes whose creation was confirmed."""
        self.submitted = []
        """The lab and name of each job that was accepted."""
        self.booked = []
        """The lab and id of each booking that was accepted."""
        self.faults = []
        """When each was in force, to read beside the logs."""
        self.waitlists = []
        """Its length as each burst of faults began."""
        self.exits = []
        """How the sandbox's hub should have exited, each time that it was made to."""
        self._asked = defaultdict(list)
        self._lock = threading.Lock()
        self._in_force = 0

    def count(self, title, key):
        with self._lock:
            self.counts[title][key] += 1

    @contextmanager
    def in_force(self, fault):
        with self._lock:
            self._in_force += 1
            self.counts["Faults in force as one began"][self._in_force] += 1
        began, since = time.strftime("%X"), time.time()
        yield
        self.note("fault", since)
        with self._lock:
            self._in_force -= 1
            self.counts["Faults"][fault] += 1
            self.faults.append(f"{began} to {time.strftime('%X')} {fault}")

    def violation(self, text):
        self.violations.append(f"{time.strftime('%X')} {text}")

    def note(self, key, began, ended=None):
        """Something that may rightly have ended what `key` names."""
        self._asked[key].append((began, ended or time.time()))

    def has(self, key, since, until=float("inf")):
        return any(began <= until and ended >= since for began, ended in self._asked[key])
