"""The irregular ops, each written once as loops that any target can run."""
