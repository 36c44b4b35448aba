"""Tables and settings files as people save them."""
