"""Images for File > Open Sample."""
