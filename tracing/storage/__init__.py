"""Bulk reads and writes, and all that differs between SQLite and PostgreSQL."""
