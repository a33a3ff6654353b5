"""Proxies on loopback that stand before a real server."""

import collections
import contextlib
import http.client
import http.server
import select
import socket
import socketserver
import threading

Request = collections.namedtuple("Request", "method path headers")


def s3_error(status, code):
    return status, f"<Error><Code>{code}</Code></Error>".encode()


class Threaded(socketserver.ThreadingTCPServer):
    request_queue_size, daemon_threads = 64, True

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def kill(self):
        self.shutdown()
        self.server_close()


class Proxy(Threaded):
    """For HTTP. `answer` may give a status, a body and perhaps headers, in the server's place."""

    def __init__(self, url):
        super().__init__(ProxyHandler)
        self.target, self.url = url.removeprefix("http://"), f"http://{self.address}"
        self.requests, self.answer, self.in_place_of_404 = [], lambda _: None, None

    def count(self, request):
        return sum(each[:2] == request[:2] for each in self.requests)

    def forward(self, request, body):
        with contextlib.closing(http.client.HTTPConnection(self.target)) as server:
            server.request(request.method, request.path, body or None, dict(request.headers))
            reply = server.getresponse()
            if reply.status == 404 and self.in_place_of_404:
                return self.in_place_of_404
            return reply.status, reply.read(), {"ETag": reply.getheader("ETag", "")}


class ProxyHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        proxy, request = self.server, Request(self.command, self.path, self.headers)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        proxy.requests.append(request)
        status, reply, *headers = proxy.answer(request) or proxy.forward(request, body)
        self.send_response(status)
        for name, value in dict(*headers, **{"Content-Length": len(reply)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply)

    do_PUT = do_DELETE = do_GET

    def log_message(self, *_):
        pass


class MovingName(Threaded):
    """Leads new connections to `port` and leaves the open ones alone, as a name in DNS does."""

    def __init__(self, port):
        super().__init__(RelayHandler)
        self.port = port


class RelayHandler(socketserver.BaseRequestHandler):
    def handle(self):
        with (
            contextlib.suppress(ConnectionError),
            socket.create_connection(("127.0.0.1", self.server.port)) as server,
        ):
            other = {self.request: server, server: self.request}
            while True:
                for each in select.select(list(other), [], [])[0]:
                    if not (data := each.recv(65536)):
                        return
                    other[each].sendall(data)


class PathProxy(http.server.ThreadingHTTPServer):
    """It serves the next of `ports` under a path, and changes Host as nginx does."""

    def __init__(self, prefix, ports=None):
        super().__init__(("127.0.0.1", 0), Forwarder)
        self.prefix, self.ports = prefix, ports
        self.url, self.strays = f"http://127.0.0.1:{self.server_port}{prefix}/", []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def kill(self):
        self.shutdown()
        self.server_close()


class Forwarder(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if not self.path.startswith(f"{self.server.prefix}/"):
            self.server.strays.append(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name: value for name, value in self.headers.items() if name != "Host"}
        connection = http.client.HTTPConnection("127.0.0.1", next(self.server.ports))
        connection.request(self.command, self.path.removeprefix(self.server.prefix), body, headers)
        reply = connection.getresponse()
        self.send_response_only(reply.status)
        for header in reply.getheaders():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(reply.read())
        connection.close()

    do_POST = do_GET
