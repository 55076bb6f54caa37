"""The REST routes under /hub/api."""

from labspawner.hub.api import jobs, labs, members, notebooks, notices, oversight, reports, volumes

_LAB = r"/api/labs/([^/]+)"
_NOTEBOOK = rf"{_LAB}/notebooks/([^/]+)/([^/]+)"
_WORKSPACE = r"/api/lab-workspaces/([^/]+)/([^/]+)"

ROUTES = [
    (r"/api/labs", labs.LabListHandler),
    (_LAB, labs.LabHandler),
    (rf"{_LAB}/restore", labs.RestoreHandler),
    (rf"{_LAB}/suspension", labs.SuspensionHandler),
    (rf"{_LAB}/members", members.MemberListHandler),
    (rf"{_LAB}/members/([^/]+)", members.MemberHandler),
    (rf"{_LAB}/groups/([^/]+)", members.GroupHandler),
    (rf"{_LAB}/volumes", volumes.VolumeListHandler),
    (rf"{_LAB}/volumes/([^/]+)", volumes.VolumeHandler),
    (rf"{_LAB}/check", notebooks.CheckHandler),
    (rf"{_LAB}/ask", notebooks.AskHandler),
    (rf"{_LAB}/stop", notebooks.StopAllHandler),
    (rf"{_LAB}/notebooks", notebooks.NotebookListHandler),
    (rf"{_LAB}/notebooks/([^/]+)(?:/([^/]*))?", notebooks.NotebookHandler),
    (rf"{_NOTEBOOK}/remove", notebooks.RemovalHandler),
    (rf"{_NOTEBOOK}/share", notebooks.ShareHandler),
    (rf"{_LAB}/jobs", jobs.JobListHandler),
    (rf"{_LAB}/jobs/([^/]+)", jobs.JobHandler),
    (rf"{_LAB}/jobs/([^/]+)/again", jobs.RunAgainHandler),
    (rf"{_LAB}/jobs/([^/]+)/logs", jobs.LogHandler),
    (rf"{_LAB}/usage", reports.UsageHandler),
    (r"/api/lab-admin/usage", reports.UsageHandler),
    (r"/api/lab-notices", notices.NoticeListHandler),
    (r"/api/lab-notices/([^/]+)", notices.NoticeHandler),
    (rf"{_LAB}/activity", oversight.ActivityHandler),
    (r"/api/lab-workspaces", volumes.WorkspaceListHandler),
    (_WORKSPACE, volumes.WorkspaceHandler),
    (rf"{_WORKSPACE}/archive", volumes.ArchiveHandler),
    (r"/api/lab-admin/audit", oversight.AuditHandler),
    (r"/api/lab-admin/capacity", oversight.CapacityHandler),
]
