"""Sends the requests of a workload under Locust, and records their replies.

`fork_server` forks the three kinds of worker: `open_loop`, `closed_loop` and `setup_worker`. In a worker, a
`Sender` makes a request's event, its `StepRunner` keeps the deadline, retries and polls, and a `Driver`
speaks the protocol.
"""
