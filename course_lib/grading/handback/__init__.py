"""Stage 4, hand back: grades.csv, the feedback, the report and the platform's sheet."""
