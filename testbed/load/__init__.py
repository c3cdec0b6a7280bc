"""The load generator. Only `worker` and what it imports may touch Locust or gevent."""
