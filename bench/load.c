#include "load.h"

#include <math.h>
#include <stdio.h>

#include "minidump.h"
#include "report/wrapper.h"

enum {
    // How many different ones of a release may come again.
    KNOWN_CRASHED_THREADS = 2000,
    KNOWN_OTHER_THREADS = 18000,
    KNOWN_FRAMES = 100000,
};

typedef struct {
    bench_place frames[BENCH_FRAMES];
} thread;

typedef struct {
    thread *items;
    size_t count, most;
} known_threads;

typedef struct {
    cm_id ids[BENCH_RELEASE_BUILDS];
    known_threads crashed, others;
    bench_place *frames;
    size_t frame_count;
} release;

struct bench_load {
    const bench_builds *builds;
    bench_shape shape;
    uint64_t random, event_count;
    cm_id ids[BENCH_IMAGES]; // Those of the event in hand. No frame lies in the ones after its
                             // builds.
    release *releases;
    size_t release_count, newest;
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
    load->release_count = bench_build_count(&shape) / BENCH_RELEASE_BUILDS;
    load->newest = shape.releases - 1;
    load->releases = cm_alloc(load->release_count, sizeof *load->releases);
    for (size_t number = 0; number < load->release_count; number++) {
        release *each = &load->releases[number];
        each->crashed = room_for_threads(KNOWN_CRASHED_THREADS);
        each->others = room_for_threads(KNOWN_OTHER_THREADS);
        each->frames = cm_alloc(KNOWN_FRAMES, sizeof *each->frames);
        for (size_t i = 0; i < BENCH_RELEASE_BUILDS; i++)
            each->ids[i] = bench_build_id(builds, number * BENCH_RELEASE_BUILDS + i);
    }
    for (size_t i = BENCH_RELEASE_BUILDS; i < BENCH_IMAGES; i++) {
        const uint64_t words[] = {below(load, UINT64_MAX), below(load, UINT64_MAX),
                                  below(load, UINT64_MAX)};
        load->ids[i] = cm_id_from_bytes((cm_str){(const char *)words, 20});
    }
    return load;
}

void bench_load_destroy(bench_load *load) {
    if (!load)
        return;
    for (size_t i = 0; i < load->release_count; i++) {
        free(load->releases[i].crashed.items);
        free(load->releases[i].others.items);
        free(load->releases[i].frames);
    }
    free(load->releases);
    free(load);
}

void bench_load_ship_release(bench_load *load) {
    load->newest = CM_MIN(load->newest + 1, load->release_count - 1);
}

static bool has_function(const bench_debug_file *in, uint64_t offset, bool exact) {
    cm_location locations[CM_MAX_INLINE_DEPTH];
    cm_inline_chain chain;
    return cm_symmap_lookup(in->map, offset, exact, locations, &chain) && chain.depth;
}

bench_place bench_load_next_place(bench_load *load, size_t release_number) {
    for (;;) {
        uint64_t number = release_number * BENCH_RELEASE_BUILDS + below(load, BENCH_RELEASE_BUILDS);
        const bench_debug_file *in = bench_build_file(load->builds, number);
        uint64_t offset = in->code.start + below(load, in->code.end - in->code.start);
        if (has_function(in, offset, true) && has_function(in, offset, false))
            return (bench_place){(uint32_t)number, (uint32_t)offset};
    }
}

static bench_place next_frame(bench_load *load, release *in) {
    if (in->frame_count && below(load, 100) < load->shape.frame_hits)
        return in->frames[pick_repeat(load, in->frame_count)];
    size_t slot = slot_for_new(&in->frame_count, KNOWN_FRAMES);
    return in->frames[slot] = bench_load_next_place(load, (size_t)(in - load->releases));
}

static const thread *next_thread(bench_load *load, release *in, known_threads *known) {
    if (known->count && below(load, 100) < load->shape.thread_hits)
        return &known->items[pick_repeat(load, known->count)];
    thread *made = &known->items[slot_for_new(&known->count, known->most)];
    for (size_t i = 0; i < BENCH_FRAMES; i++)
        made->frames[i] = next_frame(load, in);
    return made;
}

// Every event has its own load addresses, and lists its images in load order, which is not theirs.
static void choose_addresses(bench_load *load, release *in, bench_process *process) {
    enum { STRIDE = 77 }; // It shares no factor with BENCH_IMAGES.
    uint64_t lowest = 0x7f0000000000 + (below(load, 1 << 24) << 12);
    for (size_t i = 0; i < BENCH_IMAGES; i++)
        process->bases[i] = lowest + i * STRIDE % BENCH_IMAGES * BENCH_IMAGE_SIZE;
    for (size_t i = 0; i < BENCH_THREADS; i++) {
        const thread *stack = next_thread(load, in, i ? &in->others : &in->crashed);
        for (size_t depth = 0; depth < BENCH_FRAMES; depth++) {
            bench_place place = stack->frames[depth];
            process->frames[i][depth] =
                process->bases[place.build % BENCH_RELEASE_BUILDS] + place.offset;
        }
    }
}

static void add_event(const cm_origin *origin, const bench_process *process, cm_buf *out) {
    cm_buf_printf(out,
                  "{\"id\":\"%s\",\"project\":\"viewer\",\"release\":\"%s\",\"user\":\"%s\","
                  "\"timestamp\":\"2026-12-01T09:30:00Z\",\"arch\":\"x86_64\",\"reason\":"
                  "\"SIGSEGV\",\"images\":[",
                  origin->id.data, origin->release.data, origin->user.data);
    for (size_t i = 0; i < BENCH_IMAGES; i++) {
        cm_buf_add(out, i ? ",{" : "{");
        cm_buf_add(out, "\"name\":\"/opt/lib/lib");
        cm_buf_add_decimal(out, i);
        cm_buf_add(out, ".so\",\"id\":\"");
        cm_buf_add(out, process->ids[i].hex);
        cm_buf_add(out, "\",\"base\":\"");
        cm_buf_add_hex(out, process->bases[i]);
        cm_buf_add(out, "\",\"size\":");
        cm_buf_add_decimal(out, BENCH_IMAGE_SIZE);
        cm_buf_add_char(out, '}');
    }
    cm_buf_add(out, "],\"threads\":[");
    for (size_t i = 0; i < BENCH_THREADS; i++) {
        cm_buf_printf(out, "%s{\"id\":%zu,%s\"frames\":[", i ? "," : "", 4000 + i,
                      i ? "" : "\"crashed\":true,");
        for (size_t depth = 0; depth < BENCH_FRAMES; depth++) {
            cm_buf_add(out, depth ? ",\"" : "\"");
            cm_buf_add_hex(out, process->frames[i][depth]);
            cm_buf_add_char(out, '"');
        }
        cm_buf_add(out, "]}");
    }
    cm_buf_add(out, "]}");
}

void bench_load_next(bench_load *load, cm_buf *out) {
    size_t number = load->newest - pick_repeat(load, load->shape.releases);
    release *in = &load->releases[number];
    memcpy(load->ids, in->ids, sizeof in->ids);
    bench_process process = {.ids = load->ids};
    choose_addresses(load, in, &process);
    char id[24], name[32], user[24];
    snprintf(id, sizeof id, "%zu", (size_t)load->event_count++);
    snprintf(name, sizeof name, "2.%zu.1", number);
    snprintf(user, sizeof user, "u-%zu", (size_t)below(load, 1000000));
    const cm_origin origin = {.id = cm_str_of(id),
                              .project = CM_LITERAL("viewer"),
                              .release = cm_str_of(name),
                              .user = cm_str_of(user)};
    if (below(load, 100) >= load->shape.dumps) {
        add_event(&origin, &process, out);
        return;
    }
    cm_wrapper_write(&origin, (cm_str){0}, out);
    bench_add_minidump(&process, out);
}
