"""Settings for nbgrader's own commands, which are run from this folder."""

c = get_config()

c.CourseDirectory.source_directory = "solutions"
c.CourseDirectory.release_directory = "assignments"

# assignments/ is committed. Without this nbgrader would skip it, and leave the gradebook empty.
c.GenerateAssignment.force = True

# Points and numbers follow an edit of the solution, as they do in `course assign`.
c.GenerateAssignment.preprocessors.prepend(["course_lib.grading.authoring.derivation.Derive"])

# Seconds for each cell. The default of 30 is too few for importing torch on a busy machine.
c.Execute.timeout = 120

# By default a test cell scores nothing if it was deleted, or if it writes to standard error.
c.OverwriteCells.add_missing_cells = True
c.IgnorePattern.enabled = True
c.IgnorePattern.pattern = r"(?s)."

# For Build the Transformer's assignments, `course grade` replaces these two steps.
c.Autograde.exporter_class = "course_lib.grading.stock_guards.AutogradeGuard"
c.GenerateFeedback.exporter_class = "course_lib.grading.stock_guards.FeedbackGuard"
