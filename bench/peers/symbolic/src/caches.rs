//! The builds' SymCaches: all in memory, or mapped from their files within a limit on resident memory.
use std::{cell::Cell, cell::OnceCell, fs};

use rustc_hash::FxHashMap;
use symbolic_common::ByteView;
use symbolic_symcache::SymCache;

use crate::Outcome;

const EVENTS_BETWEEN_CHECKS: usize = 4;

struct Build {
    path: String,
    bytes: OnceCell<ByteView<'static>>,
    used_at: Cell<usize>,
}

pub struct Caches {
    builds: FxHashMap<String, Build>,
    limit: Option<usize>,
    events: usize,
}

fn resident_file_bytes() -> Outcome<usize> {
    let pages = fs::read_to_string("/proc/self/statm")?;
    Ok(pages.split(' ').nth(2).unwrap_or("").parse::<usize>()? * 4096)
}

impl Caches {
    pub fn new(files: Vec<(String, String)>, limit: Option<usize>) -> Outcome<Self> {
        let mut builds = FxHashMap::default();
        for (id, path) in files {
            let bytes = match limit {
                None => ByteView::from_vec(fs::read(&path)?).into(),
                Some(_) => OnceCell::new(),
            };
            let used_at = Cell::new(0);
            builds.insert(
                id,
                Build {
                    path,
                    bytes,
                    used_at,
                },
            );
        }
        Ok(Self {
            builds,
            limit,
            events: 0,
        })
    }

    pub fn get(&self, id: &str) -> Option<SymCache<'_>> {
        let build = self.builds.get(id)?;
        build.used_at.set(self.events);
        let open = || ByteView::open(&build.path).expect("a SymCache");
        SymCache::parse(build.bytes.get_or_init(open)).ok()
    }

    /// Past the limit, it unmaps the files that were used longest ago.
    pub fn end_event(&mut self) -> Outcome {
        self.events += 1;
        let Some(limit) = self.limit else {
            return Ok(());
        };
        while self.events % EVENTS_BETWEEN_CHECKS == 0 && resident_file_bytes()? > limit {
            let mut open: Vec<_> = self
                .builds
                .values_mut()
                .filter(|each| each.bytes.get().is_some())
                .collect();
            open.sort_unstable_by_key(|each| each.used_at.get());
            let count = open.len().div_ceil(10);
            if count == 0 {
                break;
            }
            for each in &mut open[..count] {
                each.bytes.take();
            }
        }
        Ok(())
    }
}
