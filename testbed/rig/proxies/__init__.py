"""What stands in front of a service, behind the link, in runs that have `http` or `toxic` faults."""
