"""Footage in, size tracks out."""
