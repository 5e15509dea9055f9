"""From users' arguments to checked rows, task by task."""
