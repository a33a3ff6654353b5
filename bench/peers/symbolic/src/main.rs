//! crashmill's jobs, written on Sentry's `symbolic`. bench/peers.c describes the files.
mod caches;
mod events;

use std::{env, error::Error, fs, io::Write, time::Instant};

use symbolic_common::{ByteView, Name};
use symbolic_debuginfo::Object;
use symbolic_demangle::{Demangle, DemangleOptions};
use symbolic_symcache::transform::{Function, Transformer};
use symbolic_symcache::{SymCache, SymCacheConverter};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;
type Builds = Vec<(String, SymCache<'static>)>;

/// Demangles at conversion, so that no look-up pays for it.
struct Demangler;

impl Transformer for Demangler {
    fn transform_function<'f>(&'f mut self, mut function: Function<'f>) -> Function<'f> {
        let options = DemangleOptions::complete().return_type(false);
        if let Some(readable) = Name::from(function.name.as_ref()).demangle(options) {
            function.name = readable.into();
        }
        function
    }
}

fn convert(input: &str, output: &str, demangles: bool) -> Outcome {
    let bytes = ByteView::open(input)?;
    let mut converter = SymCacheConverter::new();
    if demangles {
        converter.add_transformer(Demangler);
    }
    converter.process_object(&Object::parse(&bytes)?)?;
    let mut out = std::io::BufWriter::new(fs::File::create(output)?);
    converter.serialize(&mut out)?;
    Ok(out.flush()?)
}

/// Each build's id and file.
fn list_builds(list: &str) -> Outcome<Vec<(String, String)>> {
    let mut builds = Vec::new();
    for line in fs::read_to_string(list)?.lines() {
        let [id, _base, stem] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else {
            return Err("a damaged list of builds".into());
        };
        builds.push((id.to_owned(), format!("{stem}.symcache")));
    }
    Ok(builds)
}

fn open_builds(list: &str) -> Outcome<Builds> {
    let open = |(id, path)| Ok((id, SymCache::parse(fs::read::<String>(path)?.leak())?));
    list_builds(list)?.into_iter().map(open).collect()
}

fn look_up(builds: &Builds, places: &str) -> Outcome {
    let words: Vec<u32> = fs::read(places)?
        .chunks_exact(4)
        .map(|bytes| u32::from_ne_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]))
        .collect();
    let mut lines = vec![0; words.len() / 2];
    let mut seconds = 0.0;
    for _warm_and_then_timed in 0..2 {
        let start = Instant::now();
        for (place, line) in words.chunks_exact(2).zip(&mut lines) {
            let chain = builds[place[0] as usize].1.lookup(place[1].into());
            for (depth, location) in chain.enumerate() {
                // The parts of the file's path are found, but not joined.
                std::hint::black_box((location.function().name(), location.file()));
                if depth == 0 {
                    *line = location.line();
                }
            }
        }
        seconds = start.elapsed().as_secs_f64();
    }
    let mut out = std::io::BufWriter::new(std::io::stdout().lock());
    writeln!(out, "{seconds}")?;
    for line in lines {
        writeln!(out, "{line}")?;
    }
    Ok(out.flush()?)
}

fn main() -> Outcome {
    let words: Vec<String> = env::args().skip(1).collect();
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["convert", input, output] => convert(input, output, false),
        ["convert-demangled", input, output] => convert(input, output, true),
        ["lookups", builds, places] => look_up(&open_builds(builds)?, places),
        ["events", builds, file, warm_up, ref limit @ ..] => {
            let limit = limit.first().map(|bytes| bytes.parse()).transpose()?;
            events::run(
                caches::Caches::new(list_builds(builds)?, limit)?,
                file,
                warm_up.parse()?,
            )
        }
        _ => Err("crashmill-bench runs this".into()),
    }
}
