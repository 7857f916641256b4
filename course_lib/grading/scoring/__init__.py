"""Stage 3, score: from verdicts, marks by hand and lateness to a grade."""
