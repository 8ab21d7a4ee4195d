"""Step 4: apps and scores become findings, changes and a pass or a fail."""
