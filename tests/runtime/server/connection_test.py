"""HTTP as bytes on a socket: its dialects, and clients that idle or vanish."""

import http.client
import json
import os
import re
import socket
import struct
import time

from replica import Replica, ServerTest, call, post_bytes, wait_until

LIVE = b"GET /v2/health/live HTTP/1.1\r\n"
DOUBLE = b"POST /v1/models/double:predict HTTP/1.1\r\n"
BODY = b'{"inputs": [[21]]}'


def read_answer(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response.status, json.loads(response.read())


def read_to_end(connection):
    return b"".join(iter(lambda: connection.recv(1 << 16), b""))


class DialectTest(ServerTest):
    @classmethod
    def setUpClass(cls):
        cls.server = cls.enterClassContext(Replica())

    def send(self, request):
        connection = self.enterContext(self.server.connect())
        connection.sendall(request)
        return connection

    def test_chunks_with_extensions_and_trailers_in_any_pieces(self):
        request = DOUBLE + b"Transfer-Encoding: chunked\r\n\r\n"
        request += b"5;a=b\r\n%s\r\n%x\r\n%s\r\n" % (BODY[:5], len(BODY) - 5, BODY[5:])
        request += b"0\r\nContent-Encoding: br\r\n\r\n"
        connection = self.send(request)
        self.assertEqual(read_answer(connection), (200, {"outputs": [[42]]}))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in b"\r\n" + request:
            connection.sendall(bytes([byte]))
            time.sleep(0.001)
        self.assertEqual(read_answer(connection), (200, {"outputs": [[42]]}))

    def test_connection_closes_when_asked_to(self):
        for request in [
            LIVE + b"Connection: Close\r\n\r\n",
            LIVE + b"connection: TE, CLOSE\r\n\r\n",
            LIVE.replace(b"1.1", b"1.0") + b"\r\n",
        ]:
            answer = read_to_end(self.send(request))
            self.assertIn(b"Connection: close", answer)
            self.assertTrue(answer.endswith(b'{"live":true}'))

    def test_http_1_0_keeps_alive_when_asked_to(self):
        request = LIVE.replace(b"1.1", b"1.0") + b"Connection: Keep-Alive\r\n\r\n"
        connection = self.send(request)
        self.assertIn(b"Connection: keep-alive", connection.recv(1000, socket.MSG_PEEK))
        self.assertEqual(read_answer(connection)[0], 200)
        connection.sendall(request)
        self.assertEqual(read_answer(connection)[0], 200)

    def test_one_header_may_be_long(self):
        connection = self.send(LIVE + b"Authorization: Bearer " + b"a" * 30_000 + b"\r\n\r\n")
        self.assertEqual(read_answer(connection)[0], 200)

    def test_head_gets_no_body_and_a_proxy_may_send_a_whole_url(self):
        answer = read_to_end(self.send(b"HEAD http://a.example/v2?b=c HTTP/1.0\r\n\r\n"))
        self.assertRegex(answer, b"^HTTP/1.1 200 (?s:.*)\r\n\r\n$")

    def test_client_that_expects_100_is_told_to_go_on(self):
        head = b"Expect: 100-continue\r\nContent-Length: %d\r\n\r\n"
        connection = self.send(DOUBLE + head % len(BODY))
        self.assertEqual(connection.recv(100), b"HTTP/1.1 100 Continue\r\n\r\n")
        connection.sendall(BODY)
        self.assertEqual(read_answer(connection), (200, {"outputs": [[42]]}))
        self.assertIn(b" 413 ", self.send(DOUBLE + head % (1 << 40)).recv(100))

    def test_requests_sent_ahead_are_answered_in_order_after_a_half_close(self):
        counts = [300_000, *range(1500)]
        path = "/v1/models/countdown:predict"
        connection = self.send(b"".join(post_bytes(path, {"inputs": [n]}) for n in counts))
        connection.shutdown(socket.SHUT_WR)
        answers = re.findall(rb'HTTP/1.1 200 [^{]*{"outputs":\[(\d+)', read_to_end(connection))
        self.assertEqual(list(map(int, answers)), counts)

    def test_unclear_framing_is_refused_and_ends_the_connection(self):
        for rest in [
            b"Content-Length: 1\r\nContent-Length: 2\r\n\r\n",
            b"Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
            b"Transfer-Encoding: gzip\r\n\r\n",
            b"Transfer-Encoding: chunked\r\n\r\nxyz\r\n",
            b"Content-Length: 999\r\n\r\n",
        ]:
            connection = self.send(DOUBLE + rest + LIVE + b"\r\n")
            connection.shutdown(socket.SHUT_WR)
            self.assertEqual(re.findall(rb"HTTP/1.1 (\d+)", read_to_end(connection)), [b"400"])


class CrowdTest(ServerTest):
    def test_idle_connections_take_no_thread_and_keep_no_probe_out(self):
        server = self.enterContext(Replica(limits=["--nofile=256"]))

        def threads():
            return len(os.listdir(f"/proc/{server.process.pid}/task"))

        before = threads()
        idle = [self.enterContext(server.connect()) for _ in range(600)]
        self.assertEqual(call(server.port, "/v2/health/live")[0], 200)
        self.assertLess(threads(), before + 10)
        self.assertEqual(idle[0].recv(1), b"")
        idle[-1].sendall(LIVE + b"\r\n")
        self.assertEqual(read_answer(idle[-1])[0], 200)

    def test_client_that_goes_away_cancels_its_run(self):
        server = self.enterContext(Replica("--timeout-ms=600000"))
        for count, resets in enumerate((False, True), 1):
            with server.connect() as connection:
                connection.sendall(post_bytes("/v1/models/countdown:predict", {"inputs": [-1]}))
                server.await_runs("countdown", count)
                connection.setsockopt(
                    socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", resets, 0)
                )
            wait_until(lambda count=count: server.outcomes("countdown", "cancelled") == count)
