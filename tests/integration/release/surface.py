"""Prints as JSON the public surface of the labspawner in the tree that is its argument.

It names no internal module, so that it can describe any release.
"""

import argparse
import configparser
import inspect
import json
import runpy
import sys
from pathlib import Path
from unittest import mock

import traitlets
from pydantic import TypeAdapter
from tornado.web import StaticFileHandler
from traitlets.config import Config, Configurable

import labspawner

_TYPES = {
    traitlets.Bool: "boolean",
    traitlets.Int: "integer",
    traitlets.Float: "number",
    traitlets.Unicode: "string",
    traitlets.List: "array",
    traitlets.Dict: "object",
}


def pages():
    """The pattern of each page's address."""
    config = Config()
    labspawner.setup(config)
    return [
        pattern
        for pattern, handler, *_ in config.JupyterHub.extra_handlers
        if not pattern.startswith("/api/") and not issubclass(handler, StaticFileHandler)
    ]


def settings():
    """A JSON schema for each key of `c.Labs`."""
    labspawner.setup(Config())
    (labs,) = {each for each in _descendants(Configurable) if each.__name__ == "Labs"}
    nested = _nested_schemas(labs)
    return {
        name: _schema_of(trait) | nested.get(name, {}) | {"default": getattr(labs(), name)}
        for name, trait in labs.class_traits(config=True).items()
    }


def _descendants(base):
    for child in base.__subclasses__():
        yield child
        yield from _descendants(child)


def _nested_schemas(labs):
    """The one use of internals: `Labs._parse` is told the shape of each nested setting."""
    with mock.patch.object(labs, "_parse", autospec=True, side_effect=labs._parse) as parse:
        labs().policy()
        labs().providers()
    calls = (call.args for call in parse.call_args_list)
    return {name: TypeAdapter(shape).json_schema() for _self, name, shape in calls}


def _schema_of(trait):
    if isinstance(trait, traitlets.Enum):
        return {"enum": list(trait.values)}
    schema = next(({"type": _TYPES[kind]} for kind in _TYPES if isinstance(trait, kind)), {})
    for key, attribute in (("minimum", "min"), ("maximum", "max")):
        if getattr(trait, attribute, None) is not None:
            schema[key] = getattr(trait, attribute)
    if isinstance(trait, traitlets.List) and trait._trait:
        schema["items"] = _schema_of(trait._trait)
    return schema


def commands():
    """The flags and positional arguments of each subcommand."""

    class Caught(Exception):
        pass

    def catch(parser, *_arguments, **_more):
        raise Caught(parser)

    try:
        with mock.patch.object(argparse.ArgumentParser, "parse_known_args", catch):
            runpy.run_module("labspawner.cli", run_name="__main__")
    except Caught as caught:
        return dict(_commands_of(caught.args[0], "labspawner"))


def _commands_of(parser, name):
    flags, positionals = {}, []
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for word, subparser in action.choices.items():
                yield from _commands_of(subparser, f"{name} {word}")
        elif action.option_strings:
            flags |= dict.fromkeys(action.option_strings, _argument(action))
        else:
            positionals.append(_argument(action))
    yield name, {"flags": flags, "positionals": positionals}


def _argument(action):
    return {
        "values": 1 if action.nargs is None else action.nargs,
        "repeats": isinstance(action, argparse._AppendAction),
        "type": action.type.__name__ if action.type in (int, float) else "text",
        "required": action.required,
        "default": action.default,
        "choices": action.choices and list(action.choices),
    }


def python(tree):
    """The package's names, its entry points, and what the spawner adds to its upstream bases."""
    spawner = labspawner.LabSpawner
    ours = [each for each in spawner.__mro__ if each.__module__.startswith("labspawner.")]
    functions = {name: getattr(labspawner, name) for name in labspawner.__all__}
    members = {name: getattr(spawner, name) for name in dir(spawner) if not name.startswith("_")}
    functions |= {
        f"LabSpawner.{name}": member
        for name, member in members.items()
        if inspect.isfunction(member)
    }
    added = {f"LabSpawner.{name}" for each in ours for name in vars(each)}
    packaging = configparser.ConfigParser()
    packaging.read(tree / "setup.cfg")
    return {
        "calls": {name: _call(function) for name, function in functions.items()},
        "own": sorted({*labspawner.__all__, *(added & functions.keys())}),
        "bases": [next(each.__name__ for each in spawner.__mro__ if each not in ours)],
        "entry_points": sorted(
            f"{group}: {line.partition('=')[0].strip()}"
            for group, lines in packaging["options.entry_points"].items()
            for line in lines.strip().splitlines()
        ),
    }


def _call(function):
    return {
        "async": inspect.iscoroutinefunction(function),
        "parameters": [
            {
                "name": each.name,
                "kind": each.kind.name,
                "required": each.default is each.empty and not each.kind.name.startswith("VAR_"),
            }
            for each in inspect.signature(function).parameters.values()
        ],
    }


if __name__ == "__main__":
    tree = Path(sys.argv[1])
    assert Path(labspawner.__file__).is_relative_to(tree), labspawner.__file__
    parts = {"pages": pages(), "settings": settings(), "commands": commands()}
    print(json.dumps(parts | {"python": python(tree)}, default=str))
