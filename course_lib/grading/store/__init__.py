"""The output folder, which outlasts a run: nbgrader's gradebook, and our records beside it."""
