"""Stage 2, run: from a notebook to a verdict on each exercise, in a sandbox."""
