"""Headless Chromium, driven through the DevTools protocol over two pipes."""

import base64
import json
import os
import select
import subprocess

from support import wait_for

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync --no-proxy-server --hide-scrollbars
--remote-debugging-pipe""".split()
IS_LOADED = "document.readyState == 'complete'"


class Browser:
    def __init__(self, folder):
        flags = [*FLAGS, f"--user-data-dir={folder}", *["--no-sandbox"] * (os.geteuid() == 0)]
        flags.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "-", *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self.unread, self.calls, self.session, self.requests = b"", 0, {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        self.call("Network.enable")

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], 120)[0], "Chromium hangs"
            more = self.process.stdout.read(1 << 20)
            assert more, "Chromium ended"
            self.unread += more
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def ask(self, method, **params):
        self.calls += 1
        request = {"id": self.calls, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while (reply := self.receive()).get("id") != self.calls:
            if reply.get("method") == "Network.requestWillBeSent":
                self.requests.append(reply["params"]["request"]["url"])
        return reply

    def call(self, method, **params):
        reply = self.ask(method, **params)
        assert "result" in reply and "exceptionDetails" not in reply["result"], reply
        return reply["result"]

    def run(self, script):
        done = self.call("Runtime.evaluate", expression=script, returnByValue=True)
        return done["result"].get("value")

    def is_true(self, script):
        """Asking fails while one page replaces another."""
        reply = self.ask("Runtime.evaluate", expression=script)
        return reply.get("result", {}).get("result", {}).get("value")

    def await_new_page(self):
        wait_for(lambda: self.is_true(f"!window.isOld && {IS_LOADED}"))

    def open(self, url, width=1280, height=800):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **metrics)
        self.run("window.isOld = true")
        self.call("Page.navigate", url=url)
        self.await_new_page()

    def click(self, selector):
        self.run(f"document.querySelector({json.dumps(selector)}).click()")

    def follow(self, selector):
        self.run("window.isOld = true")
        self.click(selector)
        self.await_new_page()

    def field(self, name):
        return f"document.querySelector('[name={name}]:not([type=hidden])')"

    def fill(self, name, value):
        self.run(f"{self.field(name)}.value = {json.dumps(value)}")

    def choose(self, menu, label):
        """Follows a link in one of the filter's menus."""
        links = f"[...document.querySelectorAll('.menu#{menu} a')]"
        self.run(f"window.isOld = true; {links}.find(a => a.text == {json.dumps(label)}).click()")
        self.await_new_page()

    def value(self, name):
        return self.run(f"{self.field(name)}.value")

    def press(self, key):
        event = {"key": key, "windowsVirtualKeyCode": {"Tab": 9, "Enter": 13}[key]}
        self.call("Input.dispatchKeyEvent", type="keyDown", text="\r" * (key == "Enter"), **event)
        self.call("Input.dispatchKeyEvent", type="keyUp", **event)

    def tab_to(self, selector):
        for _ in range(100):
            if self.run(f"document.activeElement.matches({json.dumps(selector)})"):
                return
            self.press("Tab")
        raise AssertionError(f"the keyboard does not reach {selector}")

    def enter(self, selector, text=""):
        """Goes to a link or a field by keyboard, types, and presses Enter for the next page."""
        self.tab_to(selector)
        self.call("Input.insertText", text=text)
        self.run("window.isOld = true")
        self.press("Enter")
        self.await_new_page()

    def back(self):
        """The page may come from the browser's cache, where it is still marked as old."""
        here = self.run("location.href")
        self.run("history.back()")
        wait_for(lambda: self.is_true(f"location.href != {json.dumps(here)} && {IS_LOADED}"))

    def texts(self, selector):
        """Of the elements that can be seen."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.run(found + ".filter(e => e.checkVisibility()).map(e => e.textContent)")

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))

    def kill(self):
        self.process.stdin.close()  # Chromium then ends, with its children.
        self.process.wait(60)
        self.process.stdout.close()
