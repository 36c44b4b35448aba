"""Errors and value types that every layer shares."""
