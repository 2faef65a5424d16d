"""The built-in store: one SQLite database in a folder, with the limits of Azure."""
