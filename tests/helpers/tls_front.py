"""Puts TLS in front of a port on loopback, and prints the port that it listens on.

usage: tls_front.py PORT [CURVE], where CURVE is then the only one for the key exchange.
"""

import asyncio
import contextlib
import ssl
import sys


async def copy(reader, writer):
    with contextlib.suppress(OSError):
        while block := await reader.read(65536):
            writer.write(block)
    writer.close()


async def relay(reader, writer):
    back_reader, back_writer = await asyncio.open_connection("127.0.0.1", int(sys.argv[1]))
    await asyncio.gather(copy(reader, back_writer), copy(back_reader, writer))


async def main():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("server.pem", "server.key")
    for curve in sys.argv[2:]:
        context.set_ecdh_curve(curve)
    server = await asyncio.start_server(relay, "127.0.0.1", 0, ssl=context)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


asyncio.run(main())
