"""A stand-in for HAMi 2.10, with its chart's defaults: nodes are packed, and cards are spread.

It shares no code with the hub's provider or ledger, so that each is a check on the other. It leaves
out MIG mode, NUMA and topology, and binding with its node lock.
"""
