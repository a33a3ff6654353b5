#include "load.h"

#include <math.h>

enum {
    IMAGES = 300,
    THREADS = 10,
    FRAMES = 25,
    // How many different ones may come again.
    KNOWN_CRASHED_THREADS = 2000,
    KNOWN_OTHER_THREADS = 18000,
    KNOWN_FRAMES = 100000,
};

typedef struct {
    bench_place frames[FRAMES];
} thread;

typedef struct {
    thread *items;
    size_t count, most;
} known_threads;

struct bench_load {
    const bench_builds *builds;
    bench_shape shape;
    uint64_t random, event_count;
    cm_id ids[IMAGES];
    known_threads crashed, others;
    bench_place *frames;
    size_t frame_count;
};

static uint64_t below(bench_load *load, uint64_t limit) {
    load->random++;
    return cm_hash_bytes(&load->random, sizeof load->random).low % limit;
}

// Zipf's law: the nth most common comes 1/n as often as the first.
static size_t pick_repeat(bench_load *load, size_t among) {
    return (size_t)pow((double)among + 1, (double)below(load, 1 << 30) / (1 << 30)) - 1;
}

// Once the list is full, each new one takes the last place.
static size_t slot_for_new(size_t *count, size_t most) {
    *count = CM_MIN(*count + 1, most);
    return *count - 1;
}

static known_threads room_for_threads(size_t most) {
    return (known_threads){cm_alloc(most, sizeof(thread)), 0, most};
}

bench_load *bench_load_create(const bench_builds *builds, bench_shape shape) {
    bench_load *load = cm_alloc(1, sizeof *load);
    load->builds = builds;
    load->shape = shape;
    load->random = shape.seed << 40;
    load->crashed = room_for_threads(KNOWN_CRASHED_THREADS * shape.scale);
    load->others = room_for_threads(KNOWN_OTHER_THREADS * shape.scale);
    load->frames = cm_alloc(KNOWN_FRAMES * shape.scale, sizeof *load->frames);
    for (size_t i = 0; i < bench_build_count(&shape); i++)
        load->ids[i] = bench_build_id(builds, i);
    for (size_t i = bench_build_count(&shape); i < IMAGES; i++) {
        const uint64_t words[] = {below(load, UINT64_MAX), below(load, UINT64_MAX),
                                  below(load, UINT64_MAX)};
        load->ids[i] = cm_id_from_bytes((cm_str){(const char *)words, 20});
    }
    return load;
}

void bench_load_destroy(bench_load *load) {
    if (!load)
        return;
    free(load->crashed.items);
    free(load->others.items);
    free(load->frames);
    free(load);
}

static bool has_function(const bench_debug_file *in, uint64_t offset, bool exact) {
    cm_location locations[CM_MAX_INLINE_DEPTH];
    cm_inline_chain chain;
    return cm_symmap_lookup(in->map, offset, exact, locations, &chain) && chain.depth;
}

bench_place bench_load_next_place(bench_load *load) {
    for (;;) {
        uint64_t number = below(load, bench_build_count(&load->shape));
        const bench_debug_file *in = bench_build_file(load->builds, number);
        uint64_t offset = in->code.start + below(load, in->code.end - in->code.start);
        if (has_function(in, offset, true) && has_function(in, offset, false))
            return (bench_place){(uint32_t)number, (uint32_t)offset};
    }
}

static bench_place next_frame(bench_load *load) {
    if (load->frame_count && below(load, 100) < load->shape.frame_hits)
        return load->frames[pick_repeat(load, load->frame_count)];
    size_t slot = slot_for_new(&load->frame_count, KNOWN_FRAMES * load->shape.scale);
    return load->frames[slot] = bench_load_next_place(load);
}

static const thread *next_thread(bench_load *load, known_threads *known) {
    if (known->count && below(load, 100) < load->shape.thread_hits)
        return &known->items[pick_repeat(load, known->count)];
    thread *made = &known->items[slot_for_new(&known->count, known->most)];
    for (size_t i = 0; i < FRAMES; i++)
        made->frames[i] = next_frame(load);
    return made;
}

// Every event has its own load addresses, and lists its images in load order, which is not theirs.
static void add_images(bench_load *load, uint64_t *bases, cm_buf *out) {
    enum { STRIDE = 77 }; // It shares no factor with IMAGES.
    uint64_t lowest = 0x7f0000000000 + (below(load, 1 << 24) << 12);
    for (size_t i = 0; i < IMAGES; i++) {
        bases[i] = lowest + i * STRIDE % IMAGES * BENCH_IMAGE_SIZE;
        cm_buf_add(out, i ? ",{" : "{");
        cm_buf_add(out, "\"name\":\"/opt/lib/lib");
        cm_buf_add_decimal(out, i);
        cm_buf_add(out, ".so\",\"id\":\"");
        cm_buf_add(out, load->ids[i].hex);
        cm_buf_add(out, "\",\"base\":\"");
        cm_buf_add_hex(out, bases[i]);
        cm_buf_add(out, "\",\"size\":");
        cm_buf_add_decimal(out, BENCH_IMAGE_SIZE);
        cm_buf_add_char(out, '}');
    }
}

void bench_load_next(bench_load *load, cm_buf *out) {
    cm_buf_printf(out,
                  "{\"id\":\"%zu\",\"project\":\"viewer\",\"release\":\"2.4.1\",\"user\":\"u-%zu\","
                  "\"timestamp\":\"2026-12-01T09:30:00Z\",\"arch\":\"x86_64\",\"reason\":"
                  "\"SIGSEGV\",\"images\":[",
                  (size_t)load->event_count, (size_t)below(load, 1000000));
    load->event_count++;
    uint64_t bases[IMAGES];
    add_images(load, bases, out);
    cm_buf_add(out, "],\"threads\":[");
    for (size_t i = 0; i < THREADS; i++) {
        const thread *stack = next_thread(load, i ? &load->others : &load->crashed);
        cm_buf_printf(out, "%s{\"id\":%zu,%s\"frames\":[", i ? "," : "", 4000 + i,
                      i ? "" : "\"crashed\":true,");
        for (size_t depth = 0; depth < FRAMES; depth++) {
            cm_buf_add(out, depth ? ",\"" : "\"");
            cm_buf_add_hex(out, bases[stack->frames[depth].build] + stack->frames[depth].offset);
            cm_buf_add_char(out, '"');
        }
        cm_buf_add(out, "]}");
    }
    cm_buf_add(out, "]}");
}
