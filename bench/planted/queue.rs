// Bugs planted in a made-up message queue. bench/grouping.py says what the shapes mean, and the
// paths are those of paths.h.
use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::c_char;
use std::hint::black_box as opaque;

extern "C" {
    fn crash_handler_install(fd: i32, project: *const c_char, release: *const c_char);
    fn crash_handler_prepare_thread();
}

fn first_message() {
    opaque(opaque(Vec::<u32>::new()).first().unwrap());
}

fn mean_latency() {
    opaque(opaque(100u32) / opaque(0));
}

fn read_header() {
    let packet = opaque([0u8; 4]);
    opaque(packet[opaque(4)]);
}

fn route() {
    match opaque(3u8) {
        0 | 1 => {}
        kind => unreachable!("kind {kind}"),
    }
}

fn peek_ring() {
    let slot = opaque(64usize) as *const u64;
    opaque(unsafe { *slot });
}

struct Window {
    credit: u32,
}

impl Window {
    fn spend(&mut self, amount: u32) {
        assert!(self.credit >= amount);
        self.credit -= amount;
    }
}

fn send_batch() {
    opaque(Window { credit: 1 }).spend(2);
}

fn parse_port<T: AsRef<str>>(text: T) -> u16 {
    text.as_ref().parse().expect("a port")
}

fn connect() {
    opaque(parse_port(opaque("http")));
}

fn total_size() {
    let sizes = opaque(vec![Some(1u32), None]);
    opaque(sizes.iter().map(|size| size.unwrap()).sum::<u32>());
}

fn retry(attempt: u64) -> u64 {
    if opaque(false) {
        return attempt;
    }
    opaque(retry(attempt + 1))
}

fn redeliver() {
    opaque(retry(0));
}

struct Lease(bool);

impl Drop for Lease {
    fn drop(&mut self) {
        if !self.0 {
            panic!("never acknowledged");
        }
    }
}

fn consume() {
    let _lease = Lease(opaque(false));
}

fn topic_owner() {
    opaque(opaque(HashMap::<u32, u32>::new())[&7]);
}

fn rebalance() {
    let members = RefCell::new(1);
    let _reading = opaque(&members).borrow();
    *opaque(&members).borrow_mut() += 1;
}

fn drop_oldest() {
    opaque(opaque(Vec::<u32>::new()).remove(0));
}

fn drop_member() {
    opaque(opaque(vec![1u32]).remove(opaque(3)));
}

fn shorten_key() {
    opaque(&opaque("\u{e9}t\u{e9}")[..opaque(1)]);
}

macro_rules! bugs {
    ($($name:ident $shape:ident),*) => {
        const BUGS: &[(&str, &str)] = &[$((stringify!($name), stringify!($shape))),*];
        macro_rules! call {
            ($bug:expr) => {
                match BUGS[$bug].0 {
                    $(stringify!($name) => $name(),)*
                    _ => {}
                }
            };
        }
    };
}

bugs!(
    first_message direct, mean_latency direct, read_header direct, route direct, peek_ring direct,
    send_batch nested, connect nested, total_size nested, redeliver nested, consume nested,
    topic_owner helper, rebalance helper, drop_oldest helper, drop_member helper, shorten_key helper
);

fn run_command(bug: usize) {
    call!(bug)
}

fn run_batch_step(bug: usize) {
    call!(bug);
    println!("step done");
}

fn run_batch(bug: usize) {
    for _ in 0..opaque(2) {
        run_batch_step(bug);
    }
}

fn run_script(bug: usize, depth: u32) {
    if depth > 0 {
        run_script(bug, depth - 1);
    } else {
        call!(bug);
    }
    println!("block done");
}

fn run_job(bug: usize) {
    unsafe { crash_handler_prepare_thread() };
    call!(bug)
}

fn main() {
    let numbers: Vec<usize> = std::env::args().skip(1).flat_map(|word| word.parse()).collect();
    let [bug, path] = numbers[..] else {
        return BUGS.iter().for_each(|(name, shape)| println!("{name} {shape}"));
    };
    unsafe { crash_handler_install(1, b"planted\0".as_ptr().cast(), b"1\0".as_ptr().cast()) };
    match path {
        0 => run_command(bug),
        1 => run_batch(bug),
        2 => run_script(bug, opaque(3)),
        _ => std::thread::spawn(move || run_job(bug)).join().unwrap(),
    }
}
