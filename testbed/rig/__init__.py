"""Plays one condition on real namespaces, cgroups and containers. The only part that needs privilege."""
