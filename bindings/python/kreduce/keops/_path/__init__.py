"""A folder for sys.path, through which child processes find our pykeops and keopscore too."""
