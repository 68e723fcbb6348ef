"""An endpoint that answers with its argument after 100 ms, and takes next to no CPU.

It prints its port, and its peak load for each line of input.
"""

import asyncio
import json
import re
import sys

SECONDS = 0.1
_BODY = json.dumps({"output": sys.argv[-1]}).encode()
_REPLY = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(_BODY), _BODY)


class Connection(asyncio.Protocol):
    at_once = most_at_once = calls = 0

    def connection_made(self, transport):
        self.transport, self.received = transport, b""

    def data_received(self, data):
        self.received += data
        head, ended, body = self.received.partition(b"\r\n\r\n")
        if ended and len(body) >= int(re.search(rb"Content-Length: (\d+)", head)[1]):
            self.received = b""
            Connection.calls += 1
            Connection.at_once += 1
            Connection.most_at_once = max(Connection.most_at_once, Connection.at_once)
            asyncio.get_running_loop().call_later(SECONDS, self.answer)

    def answer(self):
        Connection.at_once -= 1
        self.transport.write(_REPLY)


async def main():
    server = await asyncio.get_running_loop().create_server(Connection, "127.0.0.1", 0, backlog=512)
    print(server.sockets[0].getsockname()[1], flush=True)
    while await asyncio.to_thread(sys.stdin.readline):
        print(Connection.calls, Connection.most_at_once, flush=True)
        Connection.calls = Connection.most_at_once = 0


if __name__ == "__main__":
    asyncio.run(main())
