"""Tables, queues and blobs, in Azure or in SQLite. Nothing above this package asks which."""
