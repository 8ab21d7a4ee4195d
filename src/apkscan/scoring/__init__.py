"""Step 3: feature vectors become scores, verdicts and reasons."""
