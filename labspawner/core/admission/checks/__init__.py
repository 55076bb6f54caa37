"""The limits that a launch must pass, one in each file. `decision.CHECKS` lists them."""
