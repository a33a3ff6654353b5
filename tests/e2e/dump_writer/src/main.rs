//! dump-writer DUMP HANDLER PROGRAM [ARGUMENT]...
//!
//! Runs a program with `hand_over.c` preloaded, and writes a minidump of its crash.

use std::io::Read;
use std::process::{Command, Stdio};

use minidump_writer::minidump_writer::MinidumpWriterConfig;
use minidump_writer::CrashContextExt;

/// Only for types that any bytes are a value of.
unsafe fn fill<T>(from: &mut impl Read, value: &mut T, size: usize) {
    assert!(size <= size_of::<T>());
    let bytes = std::slice::from_raw_parts_mut((value as *mut T).cast(), size);
    from.read_exact(bytes).expect("the program did not crash");
}

fn main() {
    const KERNEL_CONTEXT_SIZE: usize = 224;
    let words: Vec<String> = std::env::args().collect();
    let mut child = Command::new(&words[3])
        .args(&words[4..])
        .env("LD_PRELOAD", &words[2])
        .stdout(Stdio::piped())
        .spawn()
        .expect("the program did not start");
    let mut pipe = child.stdout.take().unwrap();
    let mut said = [0u64; 4];
    let mut crash: crash_context::CrashContext = unsafe { std::mem::zeroed() };
    unsafe {
        fill(&mut pipe, &mut said, 32);
        fill(&mut pipe, &mut crash.context, KERNEL_CONTEXT_SIZE);
    }
    crash.pid = child.id() as libc::pid_t;
    crash.tid = said[0] as libc::pid_t;
    crash.siginfo.ssi_signo = said[1] as u32;
    crash.siginfo.ssi_code = said[2] as i32;
    crash.siginfo.ssi_addr = said[3];

    let mut writer = MinidumpWriterConfig::new(crash.pid, crash.tid);
    writer.set_crash_context(CrashContextExt { inner: crash });
    let outcome = writer.write(&mut std::fs::File::create(&words[1]).unwrap());
    child.kill().unwrap();
    child.wait().unwrap();
    outcome.expect("no minidump was written");
}
