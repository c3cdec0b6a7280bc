"""Stands in for a kernel with netem, which many hosts lack."""

import struct

from pyroute2.netlink import NLMSG_DONE, NLMSG_ERROR
from pyroute2.netlink.rtnl import RTM_NEWQDISC


class FakeNetlink:
    """A netlink socket that reports the queues that it was sent. `log` gets each "set" and "read"."""

    def __init__(self, log=None):
        self.log = [] if log is None else log
        self.queues, self.drops, self.error, self._replies = {}, 0, 0, []

    def send(self, message):
        kind, index = struct.unpack_from("4xH14xi", message)
        if kind == RTM_NEWQDISC:
            self.log.append("set")
            self.queues[index] = message
            self._replies = [struct.pack("IH10xi", 20, NLMSG_ERROR, -self.error)]
        else:
            self.log.append("read")
            counters = struct.pack("HH12xI24x", 44, 3, self.drops)
            dump = [struct.pack("I", len(sent) + 44) + sent[4:] + counters for sent in self.queues.values()]
            self._replies = [b"".join(dump), struct.pack("IH10xi", 20, NLMSG_DONE, 0)]

    def recv(self, size):
        return self._replies.pop(0)

    def close(self):
        self._replies = None
