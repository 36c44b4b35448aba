"""The levitune command."""
