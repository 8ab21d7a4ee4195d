"""One report of a run, and its renderings: terminal, JSON, HTML and the model card."""
