"""One session with Sentry's Python SDK. The argument is "fine", "handled" or "crash"."""

import sys

import sentry_sdk


def charge():
    raise ValueError("the cart is empty")  # bug: crash


def load_coupon():
    raise KeyError("coupon")  # bug: handled


sentry_sdk.init(release="shop@1.0", environment="beta", shutdown_timeout=60)
sentry_sdk.start_session()
sentry_sdk.set_tag("edition", "home")
sentry_sdk.add_breadcrumb(message="opened the cart")
if sys.argv[1] == "crash":
    charge()
if sys.argv[1] == "handled":
    try:
        load_coupon()
    except KeyError:
        sentry_sdk.capture_exception()
