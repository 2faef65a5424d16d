"""Running on one machine: a stand-in for the Functions host, the data folder, and Azurite."""
