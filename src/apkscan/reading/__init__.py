"""Step 1: a package file becomes an `App`."""
