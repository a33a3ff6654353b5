"""A receiver of alerts."""

import http.server
import json
import threading


class Hook(http.server.HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Receiver)
        self.status, self.alerts, self.refused = 200, [], 0
        self.flags = ["--webhook", f"http://127.0.0.1:{self.server_port}/s3cret"]
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def take(self):
        alerts, self.alerts = self.alerts, []
        return sorted((a["mark"], a["group"]["signature"][0], a.get("release")) for a in alerts)

    def kill(self):
        self.shutdown()
        self.server_close()


class Receiver(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = self.rfile.read(int(self.headers["Content-Length"])), self.server.status
        assert self.headers.get_all("Content-Type") == ["application/json"]
        if status == 200:
            self.server.alerts.append(json.loads(body))
        self.server.refused += status != 200
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass
