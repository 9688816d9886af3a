"""Migrations from format 2 to today's types."""
