"""The REST routes under /hub/api."""

import re

from labspawner.hub.web.api import (
    admin,
    availability,
    bookings,
    course,
    files,
    jobs,
    labs,
    members,
    notebooks,
    notices,
    reports,
    runs,
    secrets,
    trash,
    volumes,
)
from labspawner.hub.web.api.base import LabsAPIHandler

# A handler's methods take the {parameters} in order. One that ends in "?" can be left out, and
# one that ends in "*" can also have slashes.
PATHS: dict[str, type[LabsAPIHandler]] = {
    "/labs": labs.LabListHandler,
    "/labs/{lab}": labs.LabHandler,
    "/labs/{lab}/restore": labs.RestoreHandler,
    "/labs/{lab}/suspension": labs.SuspensionHandler,
    "/labs/{lab}/members": members.MemberListHandler,
    "/labs/{lab}/members/{user}": members.MemberHandler,
    "/labs/{lab}/groups/{group}": members.GroupHandler,
    "/labs/{lab}/activity": admin.ActivityHandler,
    "/labs/{lab}/defaults": course.DefaultsHandler,
    "/labs/{lab}/member-limit": course.MemberLimitHandler,
    "/labs/{lab}/end": course.EndHandler,
    "/labs/{lab}/boost": course.BoostHandler,
    "/labs/{lab}/invitations": course.InvitationListHandler,
    "/labs/{lab}/invitations/{id}": course.InvitationHandler,
    "/labs/{lab}/join": course.JoinHandler,
    "/labs/{lab}/roster": course.RosterHandler,
    "/lab-roster": course.RosterHandler,
    "/labs/{lab}/check": notebooks.CheckHandler,
    "/labs/{lab}/ask": notebooks.AskHandler,
    "/labs/{lab}/stop": notebooks.StopAllHandler,
    "/labs/{lab}/notebooks": notebooks.NotebookListHandler,
    "/labs/{lab}/notebooks/{user}/{name?}": notebooks.NotebookHandler,
    "/labs/{lab}/notebooks/{user}/{name}/remove": notebooks.RemovalHandler,
    "/labs/{lab}/notebooks/{user}/{name}/share": notebooks.ShareHandler,
    "/labs/{lab}/jobs": jobs.JobListHandler,
    "/labs/{lab}/jobs/{name}": jobs.JobHandler,
    "/labs/{lab}/jobs/{name}/again": jobs.RunAgainHandler,
    "/labs/{lab}/jobs/{name}/requeue": jobs.RequeueHandler,
    "/labs/{lab}/jobs/{name}/tasks": jobs.TaskListHandler,
    "/labs/{lab}/jobs/{name}/runs": jobs.RunListHandler,
    "/labs/{lab}/jobs/{name}/logs": jobs.LogHandler,
    "/labs/{lab}/bookings": bookings.BookingListHandler,
    "/labs/{lab}/bookings/{id}": bookings.BookingHandler,
    "/labs/{lab}/booking-calendar": bookings.CalendarHandler,
    "/labs/{lab}/booking-timeline": bookings.TimelineHandler,
    "/lab-admin/bookings": bookings.AdminHandler,
    "/labs/{lab}/secrets": secrets.SecretListHandler,
    "/labs/{lab}/secrets/{name}": secrets.SecretHandler,
    "/lab-run": runs.RunHandler,
    "/lab-run/status": runs.StatusHandler,
    "/lab-run/report": runs.ReportHandler,
    "/lab-availability": availability.AvailabilityHandler,
    "/lab-notices": notices.NoticeListHandler,
    "/lab-notices/{id}": notices.NoticeHandler,
    "/labs/{lab}/usage": reports.UsageHandler,
    "/labs/{lab}/volumes": volumes.VolumeListHandler,
    "/labs/{lab}/volumes/{name}": volumes.VolumeHandler,
    "/labs/{lab}/volumes/{name}/files/{path*}": files.FileHandler,
    "/labs/{lab}/home-copy": volumes.HomeCopyHandler,
    "/lab-workspaces": volumes.WorkspaceListHandler,
    "/lab-workspaces/{lab}/{name}": volumes.WorkspaceHandler,
    "/lab-workspaces/{lab}/{name}/archive": files.ArchiveHandler,
    "/lab-trash": trash.TrashHandler,
    "/lab-trash/{id}": trash.ItemHandler,
    "/lab-trash/{id}/restore": trash.RestoreHandler,
    "/lab-admin/trash": trash.AdminHandler,
    "/lab-admin/usage": reports.UsageHandler,
    "/lab-admin/capacity": admin.CapacityHandler,
    "/lab-admin/nodes/{node}/maintenance": admin.MaintenanceHandler,
    "/lab-admin/abandoned": admin.AbandonedHandler,
    "/lab-admin/audit": admin.AuditHandler,
}


def _pattern(path: str) -> str:
    """The regular expression by which Tornado matches a path."""
    path = re.sub(r"/{\w+\?}", "(?:/([^/]*))?", path)
    path = re.sub(r"/{\w+\*}", "(?:/(.*))?", path)
    return "/api" + re.sub(r"{\w+}", "([^/]+)", path)


ROUTES = [(_pattern(path), handler) for path, handler in PATHS.items()]
