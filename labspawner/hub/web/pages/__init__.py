"""The pages, and the files that they load."""

from tornado.web import StaticFileHandler

from labspawner.hub.web.links import LINK_PAGE
from labspawner.hub.web.pages import (
    admin,
    files,
    job,
    join,
    kit,
    lab,
    labs,
    launch,
    limits,
    link,
    trash,
)
from labspawner.hub.web.rendering import STATIC


class VersionedFiles(StaticFileHandler):
    def get_cache_time(self, *_arguments: object) -> int:
        return self.CACHE_MAX_AGE


ROUTES = [
    (r"/labs/?", labs.LabsPage),
    (r"/labs/([^/]+)/?", lab.LabPage),
    (r"/labs/([^/]+)/launch", launch.LaunchPage),
    (r"/labs/([^/]+)/submit", launch.SubmitPage),
    (r"/labs/([^/]+)/edit/([^/]+)", launch.EditPage),
    (r"/labs/([^/]+)/jobs/([^/]+)", job.JobPage),
    (r"/labs/([^/]+)/volumes/([^/]+)/files(?:/(.*))?", files.FilesPage),
    (r"/labs/([^/]+)/join", join.JoinPage),
    (f"/{LINK_PAGE}", link.LinkPage),
    (r"/lab-availability", labs.AvailabilityPart),
    (r"/lab-command", kit.CommandFile),
    (r"/lab-ending", kit.Ending),
    (r"/lab-limits", limits.LimitsPage),
    (r"/lab-trash", trash.TrashPage),
    (r"/admin/labs", admin.AdminPanel),
    (r"/admin/labs/summary", admin.AdminSummary),
    (r"/labspawner-static/[0-9a-f]+/(.*)", VersionedFiles, {"path": str(STATIC)}),
]
