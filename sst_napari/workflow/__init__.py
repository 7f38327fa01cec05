"""One annotator's way through a study, and the lead's actions."""
