"""What later commands and Python functions break of earlier ones."""

_BY_POSITION = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def command_breaks(old, new):
    found = []
    for command, before in old.items():
        if command not in new:
            found.append(f"{command}: it is gone")
            continue
        olds, news = _arguments(before), _arguments(new[command])
        for name, argument in olds.items():
            found += (f"{command} {name}: {each}" for each in _changes(argument, news.get(name)))
        for name, argument in news.items():
            if argument["required"] and not olds.get(name, {}).get("required"):
                found.append(f"{command} {name}: it is newly required")
    return found


def _arguments(command):
    return command["flags"] | dict(enumerate(command["positionals"], start=1))


def _changes(old, new):
    if new is None:
        yield "it is gone"
        return
    for key in ("values", "repeats", "type", "default"):
        if old[key] != new[key]:
            yield f"{key} was {old[key]!r} and is {new[key]!r}"
    if new["choices"] and not (old["choices"] and set(old["choices"]) <= set(new["choices"])):
        yield f"it takes only {new['choices']}"


def call_breaks(old, new):
    return [
        f"{name}: {each}" for name, call in old.items() for each in _of_call(call, new.get(name))
    ]


def _of_call(old, new):
    if new is None:
        yield "it is gone"
        return
    if old["async"] != new["async"]:
        yield "whether it is a coroutine has changed"
    olds, news = ({each["name"]: each for each in call["parameters"]} for call in (old, new))
    for place, (name, parameter) in enumerate(olds.items()):
        if name not in news or news[name]["kind"] != parameter["kind"]:
            yield f"{name} is no longer taken as it was"
        elif parameter["kind"] in _BY_POSITION and list(news).index(name) != place:
            yield f"{name} has moved"
    for name, parameter in news.items():
        if parameter["required"] and not olds.get(name, {}).get("required"):
            yield f"{name} is newly required"
