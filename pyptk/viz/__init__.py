"""Pictures. They need no display, and leave matplotlib's global state alone."""
