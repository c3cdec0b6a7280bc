"""The files through which a service sees its device, to be mounted over the host's."""
