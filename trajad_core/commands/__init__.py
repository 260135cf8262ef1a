"""The commands. Each imports the library inside its function, so --help stays instant."""
