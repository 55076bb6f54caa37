"""The pages, and the files that they load."""

from tornado.web import StaticFileHandler

from labspawner.hub.pages import labs
from labspawner.hub.rendering import STATIC


class VersionedFiles(StaticFileHandler):
    def get_cache_time(self, *_arguments: object) -> int:
        return self.CACHE_MAX_AGE


ROUTES = [
    (r"/labs/?", labs.LabsPage),
    (r"/labs/([^/]+)/launch", labs.LaunchPage),
    (r"/labspawner-static/[0-9a-f]+/(.*)", VersionedFiles, {"path": str(STATIC)}),
]
