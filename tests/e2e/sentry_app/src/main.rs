//! Crashes, and leaves the reporting to Sentry's own SDK. `SENTRY_DSN` says where to.

#[inline(never)]
fn tile_at(tiles: &[u32], index: usize) -> u32 {
    tiles[index]
}

#[inline(never)]
fn draw_tiles(count: usize) -> u32 {
    tile_at(&[1, 2, 3], count) + 1
}

fn main() {
    let _guard = sentry::init(sentry::ClientOptions {
        release: Some("tiles@1.0".into()),
        shutdown_timeout: std::time::Duration::from_secs(60),
        ..Default::default()
    });
    println!("{}", draw_tiles(std::env::args().count() + 6));
}
