"""The kinds of event by which the audit can be filtered, by name and under headings."""

from labspawner.core.base.text import Text, _
from labspawner.core.model.events import Action

ActionGroup = tuple[Text, dict[Action, Text]]

IN_A_LAB: tuple[ActionGroup, ...] = (
    (
        _("Notebooks"),
        {
            Action.LAUNCHED: _("Notebook launched"),
            Action.STOPPED: _("Notebook stopped"),
            Action.FAILED: _("Notebook failed"),
            Action.NOTEBOOK_EDITED: _("Notebook changed"),
            Action.NOTEBOOK_REMOVED: _("Notebook deleted"),
            Action.NOTEBOOK_OPENED: _("Opened to the lab"),
            Action.NOTEBOOK_CLOSED: _("Closed to the lab"),
        },
    ),
    (
        _("Jobs"),
        {
            Action.JOB_SUBMITTED: _("Job submitted"),
            Action.JOB_STARTED: _("Job started"),
            Action.JOB_EXTENDED: _("Job extended"),
            Action.JOB_SPARE_SET: _("Job made spare, or not"),
            Action.JOB_REQUEUED: _("Job queued again"),
            Action.JOB_SUCCEEDED: _("Job succeeded"),
            Action.JOB_FAILED: _("Job failed"),
            Action.JOB_CANCELLED: _("Job cancelled"),
        },
    ),
    (
        _("Refusals and waits"),
        {
            Action.REFUSED: _("Request refused"),
            Action.WAIT_BEGAN: _("Joined the waitlist"),
            Action.WAIT_ENDED: _("Started after a wait"),
            Action.WAIT_LEFT: _("Left the waitlist"),
        },
    ),
    (
        _("Bookings"),
        {
            Action.BOOKING_MADE: _("Cards booked"),
            Action.BOOKING_CANCELLED: _("Booking cancelled"),
            Action.BOOKING_RETURNED: _("Booking given back"),
            Action.BOOKING_BROKEN: _("Booking broken"),
        },
    ),
    (
        _("Volumes"),
        {
            Action.VOLUME_CREATED: _("Volume created"),
            Action.VOLUME_GROWN: _("Volume grown"),
            Action.VOLUME_LOCKED: _("Volume locked"),
            Action.VOLUME_UNLOCKED: _("Volume unlocked"),
            Action.VOLUME_DELETED: _("Volume deleted"),
            Action.VOLUME_UNDELETED: _("Volume restored"),
            Action.VOLUME_PURGED: _("Volume deleted for good"),
            Action.WORKSPACE_MOVED: _("Workspace attached"),
            Action.WORKSPACE_DOWNLOADED: _("Workspace downloaded"),
            Action.HOME_COPIED: _("Home copied"),
            Action.HOME_NOT_COPIED: _("Home not copied whole"),
        },
    ),
    (
        _("Members"),
        {
            Action.MEMBER_SET: _("Role given"),
            Action.MEMBER_JOINED: _("Joined by a link"),
            Action.MEMBER_REMOVED: _("Member removed"),
            Action.MEMBER_ENDED: _("Membership ended"),
            Action.INVITATION_CREATED: _("Invitation made"),
            Action.INVITATION_REVOKED: _("Invitation revoked"),
            Action.USER_RENAMED: _("User renamed"),
            Action.USER_DELETED: _("User deleted"),
        },
    ),
    (
        _("Lab"),
        {
            Action.LAB_CREATED: _("Lab created"),
            Action.LAB_RESIZED: _("Lab resized"),
            Action.LAB_MOVED: _("Tenant changed"),
            Action.DEFAULTS_SET: _("Defaults changed"),
            Action.MEMBER_LIMIT_SET: _("Member limit changed"),
            Action.SECRET_SET: _("Shared secret set"),
            Action.SECRET_DELETED: _("Shared secret deleted"),
            Action.BOOST_GRANTED: _("Boost granted"),
            Action.BOOST_ENDED: _("Boost ended"),
            Action.LAB_SUSPENDED: _("Lab suspended"),
            Action.LAB_RESUMED: _("Suspension lifted"),
            Action.LAB_END_SET: _("End changed"),
            Action.LAB_ENDED: _("Lab ended"),
            Action.LAB_RESTORED: _("Record rebuilt"),
            Action.LAB_DELETED: _("Lab deleted"),
            Action.LAB_UNDELETED: _("Lab restored"),
            Action.LAB_PURGED: _("Lab deleted for good"),
        },
    ),
)
EVERYWHERE: tuple[ActionGroup, ...] = (
    *IN_A_LAB,
    (
        _("Maintenance"),
        {
            Action.MAINTENANCE_BEGAN: _("Maintenance begun"),
            Action.MAINTENANCE_ENDED: _("Maintenance ended"),
        },
    ),
)
