"""Step 5: one `Report`, rendered in each format."""
