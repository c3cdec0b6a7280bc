"""The user's files as each trial sees them: the same at every start, whatever the trial before wrote."""
