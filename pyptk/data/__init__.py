"""Users' folders, archives, downloads, and the clouds in them made ready for the tasks."""
