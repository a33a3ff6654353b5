"""Seeded crashes for the fault suite, and an audit of what came of them.

A report follows from its number, and so does its right result: function N of a library starts at
0x1000 + N * 0x100, on line N + 1.
"""

import collections
import json
import random
import threading
import time

import confluent_kafka
from stored_reports import stored_report
from support import breakpad, signature_id

FUNCTIONS, DEPTH = 600, 6
LIBRARIES = [f"lib{n}" for n in range(20)]
LARGEST_MESSAGE = 200_000


def id_of(library):
    return signature_id([library]).upper() * 2 + "0"


def symbols_of(library, functions=FUNCTIONS):
    return breakpad(id_of(library), [f"{library}::f{n}(int)" for n in range(functions)], library)


class Traffic:
    def __init__(self, topics, seed, libraries=LIBRARIES, functions=FUNCTIONS, stacks=50_000):
        self.topics, self.seed, self.libraries = topics, seed, libraries
        self.functions, self.stacks = functions, stacks
        self.kinds = []  # For each report that was sent.
        self.deliveries = []  # None for each that the broker took.
        self.lock = threading.Lock()
        self.crowd = "".join(
            f',{{"name":"unused{n}","id":"{id_of(str(n))}","base":{n << 24},"size":4096}}'
            for n in range(3000)
        )
        self.connect()

    def connect(self):
        self.producer = confluent_kafka.Producer(
            {
                "bootstrap.servers": self.topics.kafka.brokers,
                "enable.idempotence": True,
                "message.timeout.ms": 0,
                "reconnect.backoff.max.ms": 500,
                "compression.type": "lz4",
                "linger.ms": 20,
                "queue.buffering.max.messages": 0,
                "queue.buffering.max.kbytes": 8 << 20,
                "log_level": 0,
            }
        )

    def which(self, number, kind):
        return 0 if kind == "same" else hash((self.seed, number)) % self.stacks

    def stack(self, number, kind):
        """Pairs of a library and a function. The kind `in NAME` crashes in that library."""
        which, share, frames = self.which(number, kind), self.functions // DEPTH, []
        for depth in range(DEPTH):  # Each has its own functions, so nothing folds as recursion.
            mixed, library = divmod(hash((self.seed, which, depth)) >> 8, len(self.libraries))
            frames.append((self.libraries[library], depth * share + mixed % share))
        return [(kind[3:], frames[0][1]), *frames[1:]] if kind.startswith("in ") else frames

    def report(self, number, kind):
        if kind == "malformed":
            return f'{{"id":"r{number}","threads":['.encode()
        stack = self.stack(number, kind)
        images = ",".join(f'{{"name":"{name}","id":"{id_of(name)}"}}' for name in dict(stack))
        images += self.crowd if kind == "crowded" else ""
        frames = ",".join(f'"{name}!{0x1010 + function * 0x100:#x}"' for name, function in stack)
        others = ""
        if kind == "scattered":  # Another thread runs through 30 libraries that the store lacks.
            absent = [f"gone{number}.{n}" for n in range(30)]
            images += "".join(f',{{"name":"{name}","id":"{id_of(name)}"}}' for name in absent)
            others = "," + json.dumps({"frames": [f"{name}!0x10" for name in absent]})
        message = random.Random(number).randbytes(LARGEST_MESSAGE).hex() if kind == "large" else ""
        return (
            f'{{"id":"r{number}","project":"p","user":"{kind}","message":"{message}",'
            f'"images":[{images}],"threads":[{{"frames":[{frames}]}}{others}]}}'
        ).encode()

    def on_delivery(self, error, _):
        self.deliveries.append(error)

    def numbered(self, kind):
        with self.lock:
            self.kinds.append(kind)
            number = len(self.kinds) - 1
        return f"p/r{number}", self.report(number, kind)

    def prepare(self, kinds):
        return [self.numbered(kind) for kind in kinds]

    def produce(self, messages):
        topic = f"{self.topics.prefix}.raw"
        for count, (key, value) in enumerate(messages):
            if count % 256 == 0:
                self.producer.poll(0)
            self.producer.produce(topic, value, key, on_delivery=self.on_delivery)

    def send(self, kinds):
        self.produce(map(self.numbered, kinds))

    def usual(self, count):
        odd = {0: "malformed", 1: "in absent", 2: "in absent", 3: "in fragile"}
        first = len(self.kinds)
        return [odd.get(hash((n, self.seed)) % 100, "plain") for n in range(first, first + count)]

    def flush(self):
        assert self.producer.flush(120) == 0 and not any(self.deliveries)
        assert len(self.deliveries) == len(self.kinds)

    def is_right(self, number, kind, result):
        stack = self.stack(number, kind)
        frames = [
            (each["image"], each.get("function"), each.get("line"))
            for each in result["threads"][0]["frames"]
        ]
        expected = [(name, f"{name}::f{function}(int)", function + 1) for name, function in stack]
        if "failure" in result:
            expected[0] = (stack[0][0], None, None)
        elif result["signature_id"] != signature_id([f"{name}::f{n}" for name, n in stack]):
            return False
        return frames == expected and result["id"] == f"r{number}"

    def is_partly_right(self, number, kind, result):
        """For a store that is out of reach: a frame may have no name, but no wrong one."""
        frames = zip(result["threads"][0]["frames"], self.stack(number, kind), strict=True)
        return all(
            each["image"] == name and each.get("function") in (None, f"{name}::f{function}(int)")
            for each, (name, function) in frames
        )

    def verdict(self, ending, message, excuses):
        number = int(message.key()[3:])
        kind, value = self.kinds[number], message.value() or b""
        # A result that has a right one's bytes, but for its own id, is right too.
        likeness = (ending, kind, self.which(number, kind))
        around_id = value.split(b'"id":"r%d"' % number)
        if len(around_id) == 2 and self.known_right.get(likeness) == around_id:
            return "right"
        verdict = self.examine(ending, message, number, excuses)
        if verdict == "right":
            self.known_right[likeness] = around_id
        return verdict

    def examine(self, ending, message, number, excuses):
        kind, headers = self.kinds[number], dict(message.headers())
        if ending == "rejected":
            codes = {"malformed": b"malformed", "large": b"too_large", "abort": b"poison"}
            value = message.value()
            if kind == "large" and b'"ref":' in (value or b""):  # Compressed, it may just fit.
                value = stored_report(self.store, json.loads(value)["ref"])
            is_right = headers["error-code"] == codes.get(kind) and value == self.report(
                number, kind
            )
            return "right" if is_right else "wrong"
        result = json.loads(message.value())
        reason = result.get("failure", {}).get("reason")
        if bool(reason) != (ending == "unsymbolicated"):
            return "wrong"
        is_right = self.is_right(number, kind, result)
        if is_right and reason == ("missing_symbols" if kind == "in absent" else None):
            return "wrong" if kind in ("large", "abort", "expired") else "right"
        at = int(headers["processed-at-ms"]) / 1000
        causes = {each[:2] for each in excuses if each[2] <= at <= each[3]}
        is_excused = (is_right and (kind, reason) in causes) or (
            ("any", "store") in causes
            and (reason or result.get("provisional"))
            and self.is_partly_right(number, kind, result)
        )
        return "deferred" if is_excused else "wrong"

    def audit(self, store, excuses=()):
        """Counts the outcomes. An excuse is (kind, failure reason, from, until): such a result is
        `deferred`, provided that its report is on the pending topic for `reprocess`."""
        self.store, self.known_right, seen = store, {}, [0] * len(self.kinds)
        counts = collections.Counter(right=0, deferred=0, wrong=0)
        pending = {each.key() for each in self.topics.stream("pending")}
        for ending in ("grouped", "unsymbolicated", "rejected"):
            for message in self.topics.stream(ending):
                verdict = self.verdict(ending, message, excuses)
                owes_record = ending == "unsymbolicated" or verdict == "deferred"
                if owes_record and message.key() not in pending:
                    verdict = "wrong"
                if verdict == "wrong" and counts["wrong"] < 5:
                    print("wrong:", ending, message.headers(), (message.value() or b"")[:1500])
                counts[verdict] += 1
                seen[int(message.key()[3:])] += 1
        owed = [times for times, kind in zip(seen, self.kinds, strict=True) if kind != "expired"]
        return dict(
            counts, sent=len(owed), lost=owed.count(0), repeated=sum(n - 1 for n in owed if n)
        )


class Feeder:
    """Sends the usual mix at a steady rate, in the background."""

    def __init__(self, traffic, rate):
        self.traffic, self.rate = traffic, rate
        self.pause, self.ended = threading.Lock(), threading.Event()
        self.thread = threading.Thread(target=self.run, daemon=True)
        self.thread.start()

    def run(self):
        due = time.monotonic()
        while not self.ended.wait(max(due - time.monotonic(), 0.001)):
            with self.pause:
                self.traffic.send(self.traffic.usual(self.rate // 20))
            due = max(due + 0.05, time.monotonic() - 1)

    def kill(self):
        self.ended.set()
        self.thread.join()
