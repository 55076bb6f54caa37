"""`make chaos`: seeded random work under faults. docs/reliability.md describes it."""
