"""The fit of a design, and what can be asked of it."""
