//! One session with Sentry's Rust SDK. The argument is "fine", "handled" or "crash".

fn charge(cart: &[u32]) -> u32 {
    cart[3] // bug: crash
}

fn load_coupon() {
    let error = "ten".parse::<u32>().unwrap_err();
    sentry::capture_error(&error); // bug: handled
}

fn main() {
    let _guard = sentry::init(sentry::ClientOptions {
        release: Some("shop@1.0".into()),
        environment: Some("beta".into()),
        auto_session_tracking: true,
        attach_stacktrace: true,
        shutdown_timeout: std::time::Duration::from_secs(60),
        ..Default::default()
    });
    sentry::configure_scope(|scope| scope.set_tag("edition", "home"));
    sentry::add_breadcrumb(sentry::Breadcrumb {
        message: Some("opened the cart".into()),
        ..Default::default()
    });
    match std::env::args().nth(1).unwrap_or_default().as_str() {
        "crash" => println!("{}", charge(&[])),
        "handled" => load_coupon(),
        _ => {}
    }
}
