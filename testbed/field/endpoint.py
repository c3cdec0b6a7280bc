"""The far end of a recording. It answers only requests that are signed with its key, and saves nothing."""

import hmac
import math
import os
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import NoReturn

from testbed.errors import InputError
from testbed.field.packets import CLOCK_WRAP, LARGEST, Reply, pack, read_request
from testbed.field.sockets import Address, Datagrams, look_up, split_address

_TICKET_LIFE = 60  # Seconds, and as many again.
_MOST_REMEMBERED = 100_000


class Endpoint:
    def __init__(self, key: bytes) -> None:
        self._key = key
        self._secret, self._life = os.urandom(16), os.urandom(2)
        self._answered: OrderedDict[tuple[Address, int], None] = OrderedDict()

    def answer(self, packet: bytes, sender: Address, arrived: float) -> Iterator[bytes]:
        request = read_request(self._key, packet)
        # A link that doubles a request must not double the train that the site pays for.
        if request is None or (sender, request.number) in self._answered:
            return
        self._answered[sender, request.number] = None
        if len(self._answered) > _MOST_REMEMBERED:
            self._answered.popitem(last=False)
        tickets = [self._ticket(sender, arrived - age) for age in (0, _TICKET_LIFE)]
        replies, size = (request.replies, min(request.size, LARGEST)) if request.ticket in tickets else (1, 0)
        clock = round(arrived * 1e6) % CLOCK_WRAP
        for place in range(replies):
            yield pack(self._key, Reply(request.number, place, clock, self._life, tickets[0]), size)

    def _ticket(self, sender: Address, time: float) -> bytes:
        return hmac.digest(self._secret, repr((sender, time // _TICKET_LIFE)).encode(), "sha256")[:4]


def serve(address: str, key: bytes, say: Callable[[str], None]) -> NoReturn:
    name, port = split_address(address)
    host = look_up(name, port)
    with closing(Datagrams(host)) as datagrams:
        try:
            datagrams.socket.bind((host, port))
        except OSError as error:
            raise InputError(f"cannot listen on {address}: {error.strerror}") from error
        say(f"Listening on UDP {address}. Ctrl-C stops it.")
        endpoint = Endpoint(key)
        while True:
            if (received := datagrams.receive(math.inf)) is not None:
                for packet in endpoint.answer(*received):
                    datagrams.send(packet, received[1])
