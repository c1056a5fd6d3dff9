"""Study files, running and resuming."""
