"""Request bodies that no one public model reads, described for docs/openapi.yaml.

Nothing is validated with these. A test holds each against the models that do read its body.
"""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from labspawner.core.admission.pre_launch import PreLaunch
from labspawner.core.base.fields import Budget, End, Fields, Name, ShortText, SomeSize
from labspawner.core.model import options
from labspawner.core.model.holdings import DEFAULT_NOTEBOOK
from labspawner.core.model.hours import Hours
from labspawner.core.model.job_spec import JobSpec
from labspawner.core.model.labs import Role


class _Described(Fields):
    # The hub never needs their validators, so it does not build them.
    model_config = ConfigDict(defer_build=True)


class LaunchOptions(options.LaunchOptions):
    """What a launch asks for. A profile's own options are further keys, and so are the site's."""

    model_config = ConfigDict(defer_build=True, extra="allow")


class Launch(PreLaunch, LaunchOptions):
    """Launch options, with the notebook's name, the steps to take first, and whether to wait."""

    model_config = LaunchOptions.model_config

    name: str | None = None
    wait: bool = False
    hours: Hours | None = None


class Submission(JobSpec, LaunchOptions):
    """Launch options, with either a `command` or a `notebook` file to run."""

    model_config = LaunchOptions.model_config

    name: Name | None = None
    stop_first: ShortText | None = None
    wait: bool = True


class Removal(_Described):
    """What becomes of a notebook's workspace. Deleting it needs its name as `confirm`."""

    workspace: Literal["keep", "delete"]
    confirm: str | None = None


class Move(_Described):
    tenant: ShortText


class Suspension(_Described):
    reason: ShortText | None = None


class Membership(_Described):
    role: Role
    ends: End | None = None


class Ending(_Described):
    ends: End | None = None


class NewBoost(_Described):
    until: End
    size: ShortText | None = None
    resources: Budget | None = None
    priority: Annotated[int, Field(ge=0, le=1_000_000)] = 0


class NewInvitation(_Described):
    role: Literal["viewer", "launcher", "editor"] = "launcher"
    expires: End | None = None


class InvitationCode(_Described):
    code: ShortText


class Roster(_Described):
    """A roster, as `text` or as a `file`."""

    text: str | None = None
    file: Annotated[str | None, Field(description="Its bytes in base64.")] = None
    lab: Name | None = None
    dry_run: bool = False
    prune: bool = False
    column: Annotated[
        ShortText | None,
        Field(description="The heading or number of the user names' column, or `none`."),
    ] = None
    digest: Annotated[
        ShortText | None, Field(description="A dry run's. Any other changes are then refused.")
    ] = None


class HomeCopy(_Described):
    """The `server` whose home is copied, and the `notebook` whose workspace gets it."""

    notebook: ShortText = DEFAULT_NOTEBOOK
    server: ShortText = DEFAULT_NOTEBOOK
    size: SomeSize | None = None


class NewMaintenance(_Described):
    deadline: End
    reason: ShortText | None = None


class Chosen(_Described):
    """A volume, or with no `volume`, a whole lab."""

    lab: ShortText
    volume: ShortText | None = None


class Deletion(_Described):
    """What to delete of all that was unused for `days`. `confirm` is the number of `items`."""

    days: Annotated[int, Field(ge=1, le=36500)] = 90
    items: Annotated[list[Chosen], Field(min_length=1, max_length=500)]
    confirm: str | None = None
