"""Read a whole notebook, and run it statement by statement in another process."""
