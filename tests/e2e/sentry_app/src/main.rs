//! Panics in the way that its argument names, and leaves the reporting to Sentry's own SDK.
//! Each bug's line ends in a comment with that name. `SENTRY_DSN` says where reports go.

use std::collections::HashMap;
use std::hint::black_box;

#[inline(never)]
fn tile_at(tiles: &[u32], index: usize) -> u32 {
    tiles[index] // bug: index
}

#[inline(never)]
fn draw_tiles(count: usize) -> u32 {
    tile_at(black_box(&[1, 2, 3]), count) + 1
}

#[inline(never)]
fn check_zoom(zoom: u32) -> u32 {
    if zoom > 5 {
        panic!("the zoom {zoom} is too large"); // bug: panic
    }
    zoom
}

#[inline(never)]
fn area(width: Option<u32>, height: Option<u32>) -> u32 {
    let width = width.unwrap(); // bug: unwrap
    let height = height.unwrap(); // bug: next_unwrap
    width * height
}

#[inline(never)]
fn parse_size(text: &str) -> u32 {
    text.parse().expect("a size is a number") // bug: expect
}

#[inline(never)]
fn grow(size: u32) -> u32 {
    size + black_box(u32::MAX) // bug: overflow
}

#[inline(never)]
fn colour_of(name: &str) -> u32 {
    let colours = HashMap::from([("sea", 1)]);
    colours[name] // bug: lookup
}

#[inline(never)]
fn load_in_background(names: Vec<u32>) -> u32 {
    let worker = std::thread::spawn(move || {
        names.iter().max().copied().unwrap() // bug: thread
    });
    worker.join().unwrap_or(0)
}

fn main() {
    let mut options = sentry::ClientOptions {
        release: Some("tiles@1.0".into()),
        shutdown_timeout: std::time::Duration::from_secs(60),
        ..Default::default()
    };
    if std::env::var_os("WITHOUT_IMAGES").is_some() {
        options.default_integrations = false;
        options = options.add_integration(sentry::integrations::panic::PanicIntegration::new());
    }
    let _guard = sentry::init(options);
    let value = match std::env::args().nth(1).unwrap_or_default().as_str() {
        "panic" => check_zoom(black_box(7)),
        "unwrap" => area(black_box(None), black_box(Some(1))),
        "next_unwrap" => area(black_box(Some(1)), black_box(None)),
        "expect" => parse_size(black_box("wide")),
        "overflow" => grow(black_box(7)),
        "lookup" => colour_of(black_box("land")),
        "thread" => load_in_background(black_box(Vec::new())),
        _ => draw_tiles(black_box(7)),
    };
    println!("{value}");
}
