#include "minidump.h"

#include <endian.h>
#include <stdio.h>

enum { STREAMS = 4, THREAD_LIST = 3, MODULE_LIST = 4, EXCEPTION = 6, SYSTEM_INFO = 7 };
enum {
    THREAD_SIZE = 48,
    MODULE_SIZE = 108,
    CONTEXT_SIZE = 1232,
    FRAME_SIZE = 128,
    FIRST_THREAD = 4000
};

// Returns where the zeroed bytes begin.
static size_t reserve(cm_buf *dump, size_t size) {
    memset(cm_buf_room(dump, size), 0, size);
    dump->size += size;
    return dump->size - size;
}

static void put32(cm_buf *dump, size_t at, uint64_t value) {
    memcpy(dump->data + at, &(uint32_t){htole32((uint32_t)value)}, 4);
}

static void put64(cm_buf *dump, size_t at, uint64_t value) {
    memcpy(dump->data + at, &(uint64_t){htole64(value)}, 8);
}

// Reserves bytes, and puts their size and place at `at`.
static size_t reserve_for(cm_buf *dump, size_t at, size_t size) {
    size_t place = reserve(dump, size);
    put32(dump, at, size);
    put32(dump, at + 4, place);
    return place;
}

static size_t add_stream(cm_buf *dump, size_t number, uint32_t type, size_t size) {
    put32(dump, 32 + 12 * number, type);
    return reserve_for(dump, 32 + 12 * number + 4, size);
}

static void add_module(const bench_process *process, size_t number, cm_buf *dump, size_t at) {
    put64(dump, at, process->bases[number]);
    put32(dump, at + 8, BENCH_IMAGE_SIZE);
    char name[32];
    size_t length = (size_t)snprintf(name, sizeof name, "/opt/lib/lib%zu.so", number);
    size_t text = reserve(dump, 4 + 2 * length + 2);
    put32(dump, at + 20, text);
    put32(dump, text, 2 * length);
    for (size_t i = 0; i < length; i++)
        dump->data[text + 4 + 2 * i] = name[i];
    const char *hex = process->ids[number].hex;
    size_t size = strlen(hex) / 2, record = reserve_for(dump, at + 76, 4 + size);
    put32(dump, record, 0x4270454c); // An ELF build id follows.
    for (size_t i = 0; i < size; i++)
        dump->data[record + 4 + i] =
            (char)(cm_hex_value(hex[2 * i]) << 4 | cm_hex_value(hex[2 * i + 1]));
}

static void add_thread(const uint64_t *frames, size_t number, cm_buf *dump, size_t at) {
    enum { FLAGS = 48, RSP = 152, RBP = 160, RIP = 248, SAVED = FRAME_SIZE - 16 };
    uint64_t top = 0x7ffc00000000 + (number << 24);
    put32(dump, at, FIRST_THREAD + number);
    put64(dump, at + 24, top);
    size_t stack = reserve_for(dump, at + 32, (size_t)BENCH_FRAMES * FRAME_SIZE);
    for (size_t depth = 1; depth < BENCH_FRAMES; depth++) {
        size_t saved = stack + (depth - 1) * FRAME_SIZE + SAVED;
        put64(dump, saved, top + depth * FRAME_SIZE + SAVED);
        put64(dump, saved + 8, frames[depth]);
    }
    size_t context = reserve_for(dump, at + 40, CONTEXT_SIZE);
    put32(dump, context + FLAGS, 0x100003);
    put64(dump, context + RSP, top);
    put64(dump, context + RBP, top + SAVED);
    put64(dump, context + RIP, frames[0]);
}

void bench_add_minidump(const bench_process *process, cm_buf *out) {
    enum { X86_64 = 9, LINUX = 0x8201, SEGV = 11 };
    CM_SCOPED(cm_buf) dump = {0};
    reserve(&dump, 32 + 12 * STREAMS);
    put64(&dump, 0, 0xa793504d444d); // "MDMP", and the version.
    put32(&dump, 8, STREAMS);
    put32(&dump, 12, 32);
    size_t system = add_stream(&dump, 0, SYSTEM_INFO, 56);
    put32(&dump, system, X86_64);
    put32(&dump, system + 20, LINUX);
    size_t modules = add_stream(&dump, 1, MODULE_LIST, 4 + BENCH_IMAGES * MODULE_SIZE);
    put32(&dump, modules, BENCH_IMAGES);
    for (size_t i = 0; i < BENCH_IMAGES; i++)
        add_module(process, i, &dump, modules + 4 + i * MODULE_SIZE);
    size_t threads = add_stream(&dump, 2, THREAD_LIST, 4 + BENCH_THREADS * THREAD_SIZE);
    put32(&dump, threads, BENCH_THREADS);
    for (size_t i = 0; i < BENCH_THREADS; i++)
        add_thread(process->frames[i], i, &dump, threads + 4 + i * THREAD_SIZE);
    size_t exception = add_stream(&dump, 3, EXCEPTION, 168);
    put32(&dump, exception, FIRST_THREAD);
    put32(&dump, exception + 8, SEGV);
    memcpy(dump.data + exception + 160, dump.data + threads + 4 + 40, 8); // The thread's context.
    cm_buf_add_str(out, cm_buf_str(&dump));
}
