"""Loopback fakes for the services we send to. Each refuses what the real one documents.

with Slack() as slack:
    slack.script(500, "hang")  # The next two replies.
    ...
    slack.wait(lambda: slack.accepted)
    assert not slack.violations
"""

import contextlib
import json
import re
import socket
import struct
import threading
import time
from collections import deque
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "Zq8vT3kLm9Xw2RbN7cYd5HfJ"  # Part of every fake's URL.


class Refusal(Exception):
    def __init__(self, why, status=400, body=b"invalid_payload", headers=()):
        super().__init__(why)
        self.reply = status, dict(headers), body


def need(condition, why):
    if not condition:
        raise Refusal(why)


def length(text):
    return len(text.encode("utf-16-le")) // 2


def sized(text, limit, what):
    need(isinstance(text, str) and text.strip() and length(text) <= limit, f"size of {what}")


@dataclass
class Request:
    path: str
    headers: dict  #: Names in lower case.
    body: bytes
    at: float  #: On the monotonic clock.

    @property
    def json(self):
        return json.loads(self.body, parse_constant=lambda word: need(False, f"{word} in JSON"))

    @property
    def text(self):
        return self.body.decode()


class Service:
    path = f"/hooks/{SECRET}"
    success = 200, {}, b"ok"
    gap = 0.0  #: Seconds that must pass between two accepted requests.

    def __init__(self, port=0, tls=None):
        self.requests, self.accepted, self.violations = [], [], []
        self._script = deque()
        self._lock, self._closing = threading.Lock(), threading.Event()
        service = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                with contextlib.suppress(OSError):
                    service._serve(self)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self.port}{self.path}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def script(self, *replies):
        """Set the next replies: a status, (status, headers), "hang", "reset" or "trickle".

        A scripted status has the request quoted in its body, as careless servers do.
        """
        self._script.extend(replies)

    def wait(self, condition, seconds=30):
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            assert time.monotonic() < deadline, (self.violations, [r.text for r in self.requests])
            time.sleep(0.01)
        return result

    def validate(self, request):
        raise NotImplementedError

    def _serve(self, handler):
        size = int(handler.headers.get("content-length", 0))
        body = handler.rfile.read(size)
        if len(body) < size:  # The sender was killed.
            return
        headers = {name.lower(): value for name, value in handler.headers.items()}
        request = Request(handler.path, headers, body, time.monotonic())
        with self._lock:
            reply = self._script.popleft() if self._script else self._validate(request)
            self.requests.append(request)
        if reply == "hang":
            self._closing.wait(120)
        elif reply == "reset":
            linger = struct.pack("ii", 1, 0)
            handler.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
            handler.connection.close()
        elif reply == "trickle":
            handler.wfile.write(b"HTTP/1.1 200 OK\r\nx-slow: ")
            while not self._closing.wait(0.02):
                handler.wfile.write(b"z")
        else:
            if isinstance(reply, int):
                reply = reply, {"Retry-After": "1"} if reply == 429 else {}
            status, headers, body = (*reply, f"{request.path} {headers} {request.text}".encode())[
                :3
            ]
            handler.send_response(status)
            for name, value in (headers | {"Content-Length": len(body)}).items():
                handler.send_header(name, str(value))
            handler.end_headers()
            handler.wfile.write(body)

    def _validate(self, request):
        try:
            if self.accepted and request.at - self.accepted[-1].at < self.gap:
                raise Refusal("too fast", 429, b"rate_limited", {"Retry-After": "1"})
            need(request.headers.get("content-type") == "application/json", "content type")
            try:
                self.validate(request)
            except (LookupError, TypeError, ValueError) as error:
                raise Refusal(f"malformed: {error!r}") from None
        except Refusal as refusal:
            self.violations.append(str(refusal))
            return refusal.reply
        self.accepted.append(request)
        return self.success


def _check_alert(alert):
    need(alert["labels"]["alertname"], "alertname")
    texts = [*alert["labels"].values(), *alert["annotations"].values()]
    need(all(isinstance(text, str) for text in texts), "a label or annotation is no string")
    need(all(re.fullmatch(r"[\d-]{10}T[\d:.]+Z", alert[k]) for k in ("startsAt", "endsAt")), "time")


class Webhook(Service):
    def alerts(self):
        return [alert for request in self.accepted for alert in request.json["alerts"]]

    def validate(self, request):
        body = request.json
        keys = "groupKey truncatedAlerts receiver groupLabels commonLabels commonAnnotations"
        need(body["version"] == "4" and {*keys.split(), "externalURL"} <= body.keys(), "envelope")
        need("." not in request.headers["webhook-id"], "webhook-id")
        states = {alert["status"] for alert in body["alerts"]}
        need(states <= {"firing", "resolved"} and body["status"] == min(states), "status")
        for alert in body["alerts"]:
            _check_alert(alert)
            need(alert["fingerprint"], "fingerprint")
            need((alert["status"] == "firing") == alert["endsAt"].startswith("0001"), "endsAt")


class Alertmanager(Service):
    def validate(self, request):
        need(request.path.endswith("/api/v2/alerts") and type(request.json) is list, "API")
        for alert in request.json:
            _check_alert(alert)
            need("status" not in alert and alert["startsAt"] <= alert["endsAt"], "status or times")


class Slack(Service):
    gap = 1.0

    def texts(self):
        """All that each accepted message shows, as one string a message."""
        return ["\n".join(o["text"] for o in self._objects(r.json)) for r in self.accepted]

    def validate(self, request):
        body = request.json
        sized(body["text"], 40_000, "text")
        need(0 < len(body["blocks"]) <= 50, "number of blocks")
        for block in body["blocks"]:
            need(block["type"] in ("header", "section", "context", "divider"), "block type")
            need(block["type"] != "header" or block["text"]["type"] == "plain_text", "header")
            need(block["type"] == "divider" or len(block) > 1, "empty block")
            if "text" in block:
                sized(block["text"]["text"], 150 if block["type"] == "header" else 3000, "a text")
            for key in {"fields", "elements"} & block.keys():
                need(0 < len(block[key]) <= 10, f"number of {key}")
                for item in block[key]:
                    sized(item["text"], 2000, key)
        for item in [{"type": "plain_text", "text": body["text"]}, *self._objects(body)]:
            need(not re.search("<[!@#]", item["text"]), "a ping")
            need(not re.search("&(?!amp;|lt;|gt;)", item["text"]), "a bare ampersand")
            need(item["type"] == "plain_text" or item.get("verbatim"), "mrkdwn that links itself")
            need(item["type"] == "mrkdwn" or "<" not in item["text"], "a bare angle bracket")

    @staticmethod
    def _objects(body):
        for block in body["blocks"]:
            yield from [block["text"]] if "text" in block else []
            yield from block.get("fields", []) + block.get("elements", [])


class Discord(Service):
    path = f"/api/webhooks/1234/{SECRET}"
    success = 200, {}, b"{}"
    gap = 0.4

    def validate(self, request):
        body, texts = request.json, []
        need("wait=true" in request.path and request.headers["user-agent"], "wait or user agent")
        need(body["allowed_mentions"] == {"parse": []}, "pings are on")
        need(0 < len(body["embeds"]) <= 10, "number of embeds")
        for embed in body["embeds"]:
            need(len(embed["fields"]) <= 25, "number of fields")
            texts += [(embed["title"], 256), (embed["description"], 4096)]
            texts += [(embed["footer"]["text"], 2048)] if "footer" in embed else []
            for field in embed["fields"]:
                texts += [(field["name"], 256), (field["value"], 1024)]
        for text, limit in texts:
            sized(text, limit, "a text")
        need(sum(length(text) for text, _ in texts) <= 6000, "size of all texts")


class Teams(Service):
    path = f"/workflows/1/triggers/manual/paths/invoke?api-version=2016-06-01&sig={SECRET}"
    success = 202, {}, b""
    gap = 0.25

    def validate(self, request):
        (attachment,) = request.json["attachments"]
        card = attachment["content"]
        need(request.path == self.path and len(request.body) <= 28_000, "query or size")
        need(request.json["type"] == "message", "type")
        need(attachment["contentType"] == "application/vnd.microsoft.card.adaptive", "contentType")
        need(card["type"] == "AdaptiveCard" and card["version"] and card["body"], "card")


class PagerDuty(Service):
    path = "/v2/enqueue"
    success = 202, {}, b'{"status":"success"}'
    gap = 0.5

    def alerts(self):
        """Each is one page, as [key, state]. A trigger only adds to an alert that is unresolved."""
        alerts, unresolved = [], {}
        for event in (request.json for request in self.accepted):
            key, action = event["dedup_key"], event["event_action"]
            if action == "trigger" and key not in unresolved:
                alerts.append(unresolved.setdefault(key, [key, "triggered"]))
            elif action == "acknowledge" and key in unresolved:
                unresolved[key][1] = "acknowledged"
            elif action == "resolve" and key in unresolved:
                unresolved.pop(key)[1] = "resolved"
        return alerts

    def states(self):
        return [state for _, state in self.alerts()]

    def open_alerts(self):
        return {key for key, state in self.alerts() if state != "resolved"}

    def validate(self, request):
        event = request.json
        need(len(event["routing_key"]) == 32 and len(request.body) <= 512_000, "key or size")
        need(event["event_action"] in ("trigger", "acknowledge", "resolve"), "event_action")
        sized(event["dedup_key"], 255, "dedup_key")
        if event["event_action"] == "trigger":
            sized(event["payload"]["summary"], 1024, "summary")
            sized(event["payload"]["source"], 1024, "source")
            need(
                event["payload"]["severity"] in ("critical", "error", "warning", "info"), "severity"
            )
