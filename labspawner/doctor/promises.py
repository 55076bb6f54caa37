"""Whether the guarantees and bookings that the settings allow can be kept."""

from collections.abc import AsyncIterator

from labspawner.core.ledger.guarantee_faults import beyond_the_caps, beyond_the_hardware
from labspawner.core.model.policy import NoLab
from labspawner.doctor.findings import Finding, failed, ok, some, warning
from labspawner.doctor.subject import Subject

_CHECK = "guarantees"


async def check(subject: Subject) -> AsyncIterator[Finding]:
    policy = subject.policy
    tenants = [name for name, tenant in policy.tenants.items() if tenant.guarantee]
    faults = list(beyond_the_hardware(policy, subject.fleet))
    for fault in faults:
        yield failed(_CHECK, fault, "Change the guarantee in Labs.tenants, or add nodes.")
    if tenants and not faults:
        yield ok(_CHECK, f"The nodes have the cards that are guaranteed to {some(tenants)}.")
    for fault in beyond_the_caps(policy, subject.fleet):
        yield warning(_CHECK, fault, "Raise its limit in Labs.tenants, or lower its guarantee.")
    if (tenants or policy.booking_hours) and policy.no_lab is NoLab.ON:
        message = "A server outside labs can take a card that is guaranteed or booked."
        yield warning(_CHECK, message, "Set Labs.no_lab = 'cpu-only'.")
