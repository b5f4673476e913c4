"""Headless Chromium over its DevTools pipe, for local pages only."""

import json
import os
import select
import subprocess
from base64 import b64decode
from contextlib import contextmanager

FLAGS = [
    "--headless",
    "--no-sandbox",  # it cannot start as root in a container otherwise
    "--no-first-run",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-extensions",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
    "--hide-scrollbars",
    "--remote-debugging-pipe",
]
TIMEOUT = 90  # seconds of silence


@contextmanager
def chromium(profile):
    # Chromium reads commands from descriptor 3 and answers on 4.
    command = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
    command += [*FLAGS, f"--user-data-dir={profile}", "about:blank"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield Browser(process)
        finally:
            process.terminate()


class Browser:
    def __init__(self, process):
        self._process, self._unread, self._count, self._tab = process, b"", 0, {}
        self.events = []
        target = self.call("Target.createTarget", url="about:blank")
        self._tab = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def open(self, path, width=1200, height=800):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self.named("Page.loadEventFired"):
            self.events.append(self._receive())

    def evaluate(self, expression):
        options = {"awaitPromise": True, "returnByValue": True}
        answer = self.call("Runtime.evaluate", expression=expression, **options)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def screenshot(self):
        return b64decode(self.call("Page.captureScreenshot")["data"])

    def named(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def errors(self):
        logged = [entry["entry"] for entry in self.named("Log.entryAdded")]
        return [
            *self.named("Runtime.exceptionThrown"),
            *(call for call in self.named("Runtime.consoleAPICalled") if call["type"] == "error"),
            *(e for e in logged if e["level"] == "error" or "WebGL context" in e["text"]),
        ]

    def requests(self):
        urls = [sent["request"]["url"] for sent in self.named("Network.requestWillBeSent")]
        return [url for url in urls if not url.startswith(("data:", "blob:"))]

    def call(self, method, **params):
        self._count += 1
        message = {"id": self._count, "method": method, "params": params, **self._tab}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        self._process.stdin.flush()
        while (answer := self._receive()).get("id") != self._count:
            self.events.append(answer)
        assert "error" not in answer, answer
        return answer["result"]

    def _receive(self):
        pipe = self._process.stdout.fileno()
        while b"\0" not in self._unread:
            assert select.select([pipe], [], [], TIMEOUT)[0], "Chromium does not answer"
            chunk = os.read(pipe, 1 << 20)
            assert chunk, "Chromium has stopped"
            self._unread += chunk
        message, self._unread = self._unread.split(b"\0", 1)
        return json.loads(message)
