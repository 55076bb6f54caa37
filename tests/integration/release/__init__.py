"""What every release promised, held against today's code."""
