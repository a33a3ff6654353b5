// One run with Sentry's Go SDK, which has no sessions. The argument is "fine", "handled" or "crash".
package main

import (
	"errors"
	"os"
	"time"

	"github.com/getsentry/sentry-go"
)

func charge(cart []int) int {
	return cart[3] // bug: crash
}

func load_coupon() {
	sentry.CaptureException(errors.New("no coupon")) // bug: handled
}

func main() {
	_ = sentry.Init(sentry.ClientOptions{Release: "shop@1.0", Environment: "beta", AttachStacktrace: true})
	defer sentry.Flush(time.Minute)
	defer sentry.Recover()
	sentry.ConfigureScope(func(scope *sentry.Scope) { scope.SetTag("edition", "home") })
	sentry.AddBreadcrumb(&sentry.Breadcrumb{Message: "opened the cart"})
	switch os.Args[1] {
	case "crash":
		charge(nil)
	case "handled":
		load_coupon()
	}
}
