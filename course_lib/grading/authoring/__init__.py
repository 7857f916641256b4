"""What follows from an edit of a solution notebook: its labels, points, numbers and table."""
