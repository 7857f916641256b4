"""Stage 1, take in: from the platform's download to one notebook for each student."""
