"""The operator's `profile_list` as environments: which one options choose, and what it sets."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from kubespawner.utils import recursive_format

from labspawner.cluster.client.api import Json
from labspawner.core.admission.planning import validate_choice
from labspawner.core.base.refusals import invalid
from labspawner.core.base.text import _, one_of, quoted
from labspawner.core.model.cards import Vendor
from labspawner.core.model.options import UNLISTED, LaunchOptions
from labspawner.core.model.policy import SiteOption

_MARKS = {"cuda": Vendor.NVIDIA, "rocm": Vendor.AMD}

# KubeSpawner would expand braces as a template, and the rest belongs in no image or label.
_PLAIN_TEXT = re.compile(r"[^{}<>\s](?:[^{}<>]{0,253}[^{}<>\s])?")


@dataclass
class Environment:
    choices: dict[str, Any] = field(default_factory=dict)
    """The keys of the launch options that belong to this environment."""
    slug: str | None = None
    option_names: frozenset[str] = frozenset()
    overrides: list[Json] = field(default_factory=list)
    libraries: dict[Vendor, bool] = field(default_factory=dict)

    @property
    def unusable_vendors(self) -> frozenset[Vendor]:
        """The vendors that it has no libraries for. With any mark, it has only those marked."""
        return frozenset(each for each in Vendor if self.libraries and not self.libraries.get(each))

    def add(self, entry: Json) -> None:
        """Apply a profile, or the choice made in one of its options."""
        self.overrides.append(entry.get("kubespawner_override", {}))
        self.libraries |= {
            vendor: bool(entry[key]) for key, vendor in _MARKS.items() if key in entry
        }


def choose_environment(profiles: list[Json], options: Mapping[str, Any]) -> Environment:
    slug = options.get("profile")
    if slug in (None, ""):
        profile = next((each for each in profiles if each.get("default")), {})
    elif not profiles:
        raise invalid("profile", _("This hub offers no choice of environment. Leave it out."))
    elif not (profile := next((each for each in profiles if each["slug"] == slug), {})):
        text = _(
            "There is no environment {given}. Choose {choices}.",
            given=quoted(slug),
            choices=one_of(each["slug"] for each in profiles),
        )
        raise invalid("profile", text)
    environment = Environment(
        slug=profile.get("slug"), option_names=frozenset(profile.get("profile_options", ()))
    )
    environment.add(profile)
    for name, option in profile.get("profile_options", {}).items():
        keys = (name, name + UNLISTED)
        environment.choices |= {key: options[key] for key in keys if key in options}
        environment.add(_choice(name, option, options))
        if name in LaunchOptions.model_fields:
            environment.choices.setdefault(name, None)
    return environment


def choose_site_options(
    offered: Mapping[str, SiteOption], options: Mapping[str, Any]
) -> dict[str, Any]:
    """The value of each of the site's own options: the one given, or else its default."""
    chosen = {}
    for key, option in offered.items():
        given = options.get(key)
        if given in (None, ""):
            given = option.default
        elif option.choices:
            # A form sends text, and the site's code gets the operator's own value.
            listed = {str(each): each for each in option.choices}
            validate_choice(key, [str(given)], listed)
            given = listed[str(given)]
        else:
            rules = {"enabled": True, "validation_regex": f"(?:{option.pattern})\\Z"}
            _validate_unlisted(key, {**rules, "validation_message": option.pattern}, given)
        if given is not None:
            chosen[key] = given
    return chosen


def default_overrides(profiles: list[Json]) -> Json:
    default = next((each for each in profiles if each.get("default")), {})
    return dict(default.get("kubespawner_override", {}))


def _choice(name: str, option: Json, options: Mapping[str, Any]) -> Json:
    choices = option.get("choices", {})
    chosen = options.get(name)
    entry: Json
    if (unlisted := options.get(name + UNLISTED)) not in (None, ""):
        _validate_unlisted(name + UNLISTED, option["unlisted_choice"], unlisted)
        template = option["unlisted_choice"].get("kubespawner_override", {})
        entry = {"kubespawner_override": recursive_format(template, value=unlisted)}
    elif not choices:
        raise invalid(name + UNLISTED, _("It is required."))
    elif chosen in (None, ""):
        entry = next(choice for choice in choices.values() if choice.get("default"))
    elif isinstance(chosen, str | int) and chosen in choices:
        entry = choices[chosen]
    else:
        text = _(
            "There is no choice {given}. Choose {choices}.",
            given=quoted(chosen),
            choices=one_of(map(str, choices)),
        )
        raise invalid(name, text)
    return entry


def _validate_unlisted(key: str, rules: Json, given: object) -> None:
    if not rules["enabled"]:
        raise invalid(key, _("Only the listed choices can be used."))
    if not (isinstance(given, str) and given.isprintable() and _PLAIN_TEXT.fullmatch(given)):
        text = _("It must be one short line with no braces, angle brackets or outer spaces.")
        raise invalid(key, text)
    if (pattern := rules.get("validation_regex")) and not re.match(pattern, given):
        rule = rules.get("validation_message") or pattern
        raise invalid(key, _("{given} is not allowed: {rule}", given=quoted(given), rule=rule))
