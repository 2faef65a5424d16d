"""The store in an Azure account or in Azurite, and the only importer of the storage SDKs."""
