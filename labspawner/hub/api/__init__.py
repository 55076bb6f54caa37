"""The REST routes under /hub/api/labs."""

from labspawner.hub.api import labs, notebooks

_LAB = r"/api/labs/([^/]+)"

ROUTES = [
    (r"/api/labs", labs.LabListHandler),
    (_LAB, labs.LabHandler),
    (rf"{_LAB}/restore", labs.RestoreHandler),
    (rf"{_LAB}/check", notebooks.CheckHandler),
    (rf"{_LAB}/notebooks", notebooks.NotebookListHandler),
    (rf"{_LAB}/notebooks/([^/]+)(?:/([^/]*))?", notebooks.NotebookHandler),
]
