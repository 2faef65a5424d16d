"""Reading the watches of other page monitors as targets."""
