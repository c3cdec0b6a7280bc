"""The files that `testbed init` copies out when it is given nothing."""
