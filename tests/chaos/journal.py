"""What people asked for and what was done to the system, for the checker to judge by."""

import threading
import time
from collections import Counter, defaultdict


class Journal:
    def __init__(self):
        self.counts = defaultdict(Counter)
        self.violations = []
        self.created = []
        """The labs and data volumes whose creation was confirmed."""
        self._asked = defaultdict(list)
        self._lock = threading.Lock()

    def count(self, title, key):
        with self._lock:
            self.counts[title][key] += 1

    def violation(self, text):
        self.violations.append(f"{time.strftime('%X')} {text}")

    def note(self, key, began, ended=None):
        """Something that may rightly have ended what `key` names."""
        self._asked[key].append((began, ended or time.time()))

    def has(self, key, since, until=float("inf")):
        return any(began <= until and ended >= since for began, ended in self._asked[key])
