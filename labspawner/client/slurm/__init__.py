"""Slurm's commands, as faces on the one client. They follow its manual pages."""
