"""A table of cases for each family of ops. Its GROUPS each add some to a Table."""
