"""Sends the requests of a workload under Locust, and records their replies."""
