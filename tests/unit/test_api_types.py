"""The API's types agree with the code that mypy cannot hold them against."""

from dataclasses import fields
from typing import get_args, get_type_hints

import pytest
from jsonschema import Draft202012Validator

from labspawner.core.admission.lab_defaults import MemberLimit
from labspawner.core.admission.pre_launch import PreLaunch
from labspawner.core.base.resources import Resources
from labspawner.core.model.job_spec import JobSpec
from labspawner.core.model.options import LaunchOptions
from labspawner.core.model.spans import GROUPINGS
from labspawner.hub.web.api import bodies
from labspawner.hub.web.api.responses.common import AmountsModel
from labspawner.hub.web.api.responses.jobs import JobSpecModel
from labspawner.hub.web.api.responses.labs import LimitPerMemberModel
from labspawner.hub.web.api.responses.reports import Grouping, GroupModel
from labspawner.operations.admin import abandoned, maintenance
from labspawner.operations.labs import invitations, lifecycle, members, roster, settings
from labspawner.operations.storage import home_copies
from labspawner.operations.workloads import job_submission, notebook_editing, notebooks
from tests.rig.openapi import DOCUMENT, closed
from tools.openapi_schemas import schemas_of

SCHEMAS = DOCUMENT["components"]["schemas"]
# Each described body, and the models that read it between them.
READERS = {
    bodies.LaunchOptions: [LaunchOptions],
    bodies.Launch: [LaunchOptions, PreLaunch, notebooks._Wait],
    bodies.Submission: [LaunchOptions, JobSpec, job_submission._Submission],
    bodies.Removal: [notebook_editing._Removal],
    bodies.Move: [lifecycle._Move],
    bodies.Suspension: [lifecycle._Suspension],
    bodies.Membership: [members._Membership],
    bodies.Ending: [settings._Ending],
    bodies.NewBoost: [settings._Boosting],
    bodies.NewInvitation: [invitations._Asked],
    bodies.InvitationCode: [invitations._Code],
    bodies.Roster: [roster._Asked],
    bodies.HomeCopy: [home_copies._Asked],
    bodies.NewMaintenance: [maintenance._Asked],
    bodies.Chosen: [abandoned._Chosen],
    bodies.Deletion: [abandoned._Deletion],
}


def fields_of(model):
    """Each field's type, limits and default, and whether it is required."""
    _schemas, named = schemas_of([model])
    schema = named[model.__name__]
    return {
        name: (
            {key: value for key, value in field.items() if key not in ("description", "items")},
            name in schema.get("required", ()),
        )
        for name, field in schema["properties"].items()
    }


def is_answer_of(name, value):
    schema = {"$ref": f"#/components/schemas/{name}", "components": closed({"schemas": SCHEMAS})}
    return Draft202012Validator(schema).is_valid(value)


@pytest.mark.parametrize("body", READERS, ids=lambda body: body.__name__)
def test_a_described_body_has_the_fields_of_the_models_that_read_it(body):
    described = fields_of(body)
    if body is bodies.Launch:
        del described["name"]  # The handler reads it.
    read = {name: field for model in READERS[body] for name, field in fields_of(model).items()}
    assert described == read


def test_every_described_body_is_compared():
    described = {
        each
        for name, each in vars(bodies).items()
        if getattr(each, "__module__", None) == bodies.__name__ and not name.startswith("_")
    }
    assert described == READERS.keys()


def test_a_job_answers_with_every_key_of_its_spec():
    assert get_type_hints(JobSpecModel).keys() == JobSpec.model_fields.keys() - {"slurm"}
    always = JobSpec(notebook="train.ipynb").to_json().keys() - {"notebook"}
    assert JobSpecModel.__required_keys__ == always
    assert get_type_hints(JobSpecModel)["signal"] == JobSpec.model_fields["signal"].annotation


def test_amounts_and_limits_have_every_resource():
    assert list(get_type_hints(AmountsModel)) == [each.name for each in fields(Resources)]
    assert get_type_hints(LimitPerMemberModel).keys() == MemberLimit.model_fields.keys()


def test_a_report_has_every_grouping_and_its_columns():
    assert set(get_args(Grouping)) == GROUPINGS.keys()
    assert get_type_hints(GroupModel).keys() == set().union(*GROUPINGS.values())


def test_no_two_types_share_a_name_in_the_document():
    # pydantic tells two such types apart by their modules.
    assert [name for name in SCHEMAS if not name.isalpha()] == []


def test_the_rig_refuses_an_answer_with_a_wrong_missing_or_undocumented_field():
    problem = {"code": "evicted", "message": "", "details": ""}
    assert is_answer_of("Problem", problem)
    assert not is_answer_of("Problem", {**problem, "code": 1})
    assert not is_answer_of("Problem", {"code": "evicted", "message": ""})
    assert not is_answer_of("Problem", {**problem, "more": 1})
