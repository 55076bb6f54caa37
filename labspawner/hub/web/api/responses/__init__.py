"""The JSON that the REST routes answer with: a TypedDict and a builder for each object.

Fields may be added, and never changed or removed. An answer is a plain dict, which mypy checks
and nothing validates while the hub runs. `make docs` writes the types into docs/openapi.yaml,
each without its `Model` suffix and with its docstring.

TypedDict comes from typing_extensions, because pydantic cannot read that of Python 3.11.
"""
