"""sentry-native's `inproc` backend sends the frames of its own signal handler."""

import pytest
from support import breakpad, json_lines

APP, SDK, LIBC = "a1" * 20, "b2" * 20, "c3" * 20
WALK = ["sentry__unwind_stack_libbacktrace", "unwind_stack", "sentry_unwind_stack"]
HANDLERS = {
    "old": ["make_signal_event", "handle_ucontext", "handle_signal"],
    "new": ["make_signal_event", "process_ucontext_deferred", "dispatch_ucontext"]
    + ["process_ucontext", "handle_signal"],
}


@pytest.mark.parametrize("version", HANDLERS)
@pytest.mark.parametrize("linked", ["shared", "static"])
def test_with_the_sdks_symbols_and_not_libcs_crashes_stay_apart(crashmill, linked, version):
    own, handler = ["poke", "parse", "main"], WALK + HANDLERS[version]
    crashmill.add_text(breakpad(APP, own + handler))
    crashmill.add_text(breakpad(SDK, own + handler))
    bases = {("app", APP): 0x400000, ("libsentry.so", SDK): 0x500000, ("libc.so.6", LIBC): 0x600000}
    images = [
        {"code_file": name, "code_id": id, "image_addr": hex(base), "image_size": 0x10000}
        for (name, id), base in bases.items()
    ]

    def at(name, base=0x400000):
        return base + 0x1010 + 0x100 * (own + handler).index(name)

    def crash_in(name):
        stack = [at(each, 0x500000 if linked == "shared" else 0x400000) for each in handler]
        stack += [0x600050, at(name), at("main"), 0x600090]
        frames = [{"instruction_addr": hex(address)} for address in reversed(stack)]
        return {"debug_meta": {"images": images}, "stacktrace": {"frames": frames}}

    results = crashmill.results(json_lines([crash_in("poke"), crash_in("parse")]))
    assert [each["signature"] for each in results] == [["poke", "main"], ["parse", "main"]]
