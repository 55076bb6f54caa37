"""The client of a hub's REST API. It imports only the standard library, of Python 3.8 or newer.

`command` and what it imports are joined into the one file `lab`, so no two define the same name.
"""
