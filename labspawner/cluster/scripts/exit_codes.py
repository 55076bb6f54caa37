"""The codes by which the notebook runner tells the hub what was wrong. They are sysexits.h's."""

NOT_A_NOTEBOOK = 65
NO_SUCH_NOTEBOOK = 66
