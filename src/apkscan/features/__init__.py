"""Step 2: an `App` becomes a feature vector or a table row."""
