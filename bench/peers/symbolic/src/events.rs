//! From event to result. It does less than crashmill: no signature rules, and no hash of the user.
use std::{fs, io::Write, time::Instant};

use serde::Deserialize;
use sha1::{Digest, Sha1};
use sonic_rs::format::{CompactFormatter, Formatter};

use crate::{caches::Caches, Outcome};

const SIGNATURE_DEPTH: usize = 8;
const RESULTS_SHOWN: usize = 100;

#[derive(Deserialize)]
struct Image<'a> {
    name: &'a str,
    id: &'a str,
    base: &'a str,
    size: u64,
}

#[derive(Deserialize)]
struct Thread<'a> {
    id: u64,
    #[serde(default)]
    crashed: bool,
    #[serde(borrow)]
    frames: Vec<&'a str>,
}

#[derive(Deserialize)]
struct Event<'a> {
    id: &'a str,
    project: &'a str,
    release: &'a str,
    timestamp: &'a str,
    arch: &'a str,
    reason: &'a str,
    images: Vec<Image<'a>>,
    threads: Vec<Thread<'a>>,
}

fn address(text: &str) -> Outcome<u64> {
    Ok(u64::from_str_radix(text.trim_start_matches("0x"), 16)?)
}

fn add_text(out: &mut Vec<u8>, before: &str, text: &str) -> Outcome {
    out.extend_from_slice(before.as_bytes());
    Ok(CompactFormatter.write_string_fast(out, text, true)?)
}

fn add_number(out: &mut Vec<u8>, before: &str, number: u64) {
    out.extend_from_slice(before.as_bytes());
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

fn add_hex(out: &mut Vec<u8>, number: u64) {
    let digits = (0..=(number | 1).ilog2() / 4).rev();
    out.extend(digits.map(|at| b"0123456789abcdef"[(number >> (4 * at) & 15) as usize]));
}

fn close_list(out: &mut Vec<u8>) {
    out.pop_if(|last| *last == b',');
    out.push(b']');
}

fn symbolicate(text: &str, caches: &Caches, out: &mut Vec<u8>) -> Outcome {
    let event: Event = sonic_rs::from_str(text)?;
    let mut by_base = Vec::with_capacity(event.images.len());
    for image in &event.images {
        by_base.push((address(image.base)?, image, None));
    }
    by_base.sort_unstable_by_key(|each| each.0);
    add_text(out, "{\"id\":", event.id)?;
    add_text(out, ",\"project\":", event.project)?;
    add_text(out, ",\"release\":", event.release)?;
    add_text(out, ",\"timestamp\":", event.timestamp)?;
    add_text(out, ",\"arch\":", event.arch)?;
    add_text(out, ",\"reason\":", event.reason)?;
    out.extend_from_slice(b",\"threads\":[");
    let mut signature = Vec::new();
    for thread in &event.threads {
        add_number(out, "{\"id\":", thread.id);
        write!(out, ",\"crashed\":{},\"frames\":[", thread.crashed)?;
        for (depth, frame) in thread.frames.iter().enumerate() {
            let address = address(frame)?;
            let above = by_base.partition_point(|each| each.0 <= address);
            let (base, image, used) = &mut by_base[above.saturating_sub(1)];
            let offset = address.wrapping_sub(*base);
            let (name, cache) = used.get_or_insert_with(|| {
                (
                    image.name.rsplit('/').next().unwrap_or(""),
                    caches.get(image.id),
                )
            });
            let cache = cache
                .as_ref()
                .filter(|_| offset < image.size)
                .ok_or("a frame has no mapping")?;
            let mut chain = cache.lookup(offset - u64::from(depth > 0)).peekable();
            loop {
                add_text(out, "{\"image\":", name)?;
                out.extend_from_slice(b",\"offset\":\"0x");
                add_hex(out, offset);
                let Some(location) = chain.next() else {
                    out.extend_from_slice(
                        b"\",\"status\":\"module_only\",\"trust\":\"prewalked\"},",
                    );
                    break;
                };
                let function = location.function().name();
                add_text(out, "\",\"status\":\"resolved\",\"function\":", function)?;
                if let Some(file) = location.file() {
                    add_text(out, ",\"file\":", &file.full_path())?;
                    add_number(out, ",\"line\":", location.line().into());
                }
                if thread.crashed && signature.len() < SIGNATURE_DEPTH {
                    signature.push(function.split('(').next().unwrap_or("").to_lowercase());
                }
                if chain.peek().is_none() {
                    out.extend_from_slice(b",\"trust\":\"prewalked\"},");
                    break;
                }
                out.extend_from_slice(b",\"inline\":true,\"trust\":\"prewalked\"},");
            }
        }
        close_list(out);
        out.extend_from_slice(b"},");
    }
    close_list(out);
    out.extend_from_slice(b",\"images\":[");
    for (_, image, used) in &by_base {
        if let Some((name, _)) = used {
            add_text(out, "{\"name\":", name)?;
            add_text(out, ",\"id\":", image.id)?;
            out.extend_from_slice(b",\"symbols\":\"found\"},");
        }
    }
    close_list(out);
    let joined = signature.join("|");
    add_text(out, ",\"signature\":", &joined)?;
    Ok(write!(
        out,
        ",\"signature_id\":\"{:.16x}\"}}",
        Sha1::digest(&joined)
    )?)
}

/// Prints the seconds that the events after `warm_up` took, and then their first results.
pub fn run(mut caches: Caches, file: &str, warm_up: usize) -> Outcome {
    let text = fs::read_to_string(file)?;
    let events: Vec<&str> = text.lines().collect();
    let (mut result, mut shown) = (Vec::new(), Vec::new());
    let mut start = Instant::now();
    for (number, event) in events.iter().enumerate() {
        if number == warm_up {
            start = Instant::now();
        }
        result.clear();
        symbolicate(event, &caches, &mut result)?;
        caches.end_event()?;
        if (warm_up..warm_up + RESULTS_SHOWN).contains(&number) {
            shown.extend_from_slice(&result);
            shown.push(b'\n');
        }
    }
    println!("{}", start.elapsed().as_secs_f64());
    Ok(std::io::stdout().write_all(&shown)?)
}
