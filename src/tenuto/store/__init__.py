"""SQL and migrations. No rules live here."""
