// One session with Sentry's Node SDK. The argument is "fine", "handled" or "crash".
const Sentry = require("@sentry/node");

function charge() {
  throw new RangeError("the cart is empty"); // bug: crash
}

function load_coupon() {
  throw new Error("no coupon"); // bug: handled
}

Sentry.init({ release: "shop@1.0", environment: "beta", shutdownTimeout: 60000 });
Sentry.setTag("edition", "home");
Sentry.addBreadcrumb({ message: "opened the cart" });
if (process.argv[2] === "crash") charge();
if (process.argv[2] === "handled") {
  try {
    load_coupon();
  } catch (error) {
    Sentry.captureException(error);
  }
}
