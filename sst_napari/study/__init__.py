"""A study on disk: its settings, labels, review and exports."""
