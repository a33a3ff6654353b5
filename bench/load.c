#include "load.h"

#include <glob.h>
#include <math.h>

#include "convert/convert.h"
#include "convert/elf/file.h"

enum {
    IMAGES = 300,
    IMAGES_WITH_FRAMES = 20,
    THREADS = 10,
    FRAMES = 25,
    REPEATED_THREADS_PERCENT = 60,
    REPEATED_FRAMES_PERCENT = 75, // Of the frames of new threads.
    // How many different ones may come again.
    KNOWN_CRASHED_THREADS = 2000,
    KNOWN_OTHER_THREADS = 18000,
    KNOWN_FRAMES = 100000,
    IMAGE_SIZE = 64 << 20,
};

typedef struct {
    cm_id id;
    cm_mapping mapping;
    cm_address_range code; // As offsets.
} image;

typedef struct {
    uint32_t image, offset;
} frame;

typedef struct {
    frame frames[FRAMES];
} thread;

typedef struct {
    thread *items;
    size_t count, most;
} known_threads;

struct bench_load {
    uint64_t random, event_count;
    cm_store *store;
    image images[IMAGES];
    size_t converted;
    known_threads crashed, others;
    frame frames[KNOWN_FRAMES];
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

static bool keep_mapping(const cm_converted *converted, void *context, cm_error *err) {
    bench_load *load = context;
    cm_store_entry entry;
    cm_store_change change;
    image *each = &load->images[load->converted];
    each->id = converted->info->code_id;
    if (converted->info->detail < CM_DETAIL_LINES)
        return cm_fail(err, CM_NOT_FOUND, "it has no line information");
    return cm_store_add(load->store, converted->mapping, &entry, &change, err) &&
           cm_store_open_mapping(load->store, entry.blob, &each->mapping, err);
}

// Each image that has frames is a build of its own, so that none shares a mapping or a cache entry.
static bool add_copy(bench_load *load, const char *path, cm_error *err) {
    CM_SCOPED(cm_elf) elf = {0};
    const cm_elf_section *note =
        cm_elf_open(&elf, path) ? cm_elf_find(&elf, ".note.gnu.build-id") : NULL;
    if (!note || note->header.sh_size < 20)
        return cm_fail(err, CM_NOT_FOUND, "not an ELF file with a build id");
    image *each = &load->images[load->converted];
    for (size_t i = 0; i < elf.code.ranges.count; i++) {
        cm_address_range range = elf.code.ranges.items[i];
        if (range.end - range.start > each->code.end - each->code.start)
            each->code = (cm_address_range){range.start - elf.code.base, range.end - elf.code.base};
    }
    if (each->code.end > IMAGE_SIZE)
        return cm_fail(err, CM_TOO_LARGE, "it has more than %d MiB of code", IMAGE_SIZE >> 20);
    CM_SCOPED(cm_buf) copy = {0};
    char *bytes = memcpy(cm_buf_room(&copy, elf.bytes.size), elf.bytes.data, elf.bytes.size);
    copy.size = elf.bytes.size;
    bytes[note->header.sh_offset + 16] = (char)(load->converted + 1); // The id's first byte.
    return cm_convert(&(cm_debug_file){.bytes = cm_buf_str(&copy), .path = path, .is_local = true},
                      keep_mapping, load, err);
}

static bool find_usual_files(glob_t *found, cm_error *err) {
    CM_SCOPED(cm_elf) libc = {0};
    CM_SCOPED(cm_buf) path = {0};
    if (glob("/usr/lib/*-linux-gnu/libc.so.6", 0, NULL, found) == 0)
        cm_elf_open(&libc, found->gl_pathv[0]);
    globfree(found);
    cm_buf_printf(&path, "/usr/lib/debug/.build-id/%.2s/%s.debug", libc.build_id.hex,
                  libc.build_id.hex + 2);
    glob(cm_buf_cstr(&path), 0, NULL, found);
    glob("/usr/lib/*-linux-gnu/debug/libstdc++.so.6.0.[0-9][0-9]", GLOB_APPEND, NULL, found);
    glob("/usr/bin/python3.11d", GLOB_APPEND, NULL, found);
    return found->gl_pathc >= 3 ||
           cm_fail(err, CM_NOT_FOUND,
                   "install libc6-dbg, libstdc++6-12-dbg and python3.11-dbg, or name "
                   "debug files; bench/run installs them");
}

bench_load *bench_load_create(const cm_texts *debug_files, cm_store *store, uint64_t seed,
                              cm_error *err) {
    bench_load *load = cm_alloc(1, sizeof *load);
    load->random = seed << 40;
    load->store = store;
    load->crashed =
        (known_threads){cm_alloc(KNOWN_CRASHED_THREADS, sizeof(thread)), 0, KNOWN_CRASHED_THREADS};
    load->others =
        (known_threads){cm_alloc(KNOWN_OTHER_THREADS, sizeof(thread)), 0, KNOWN_OTHER_THREADS};
    glob_t usual = {0};
    bool ok = debug_files->count || find_usual_files(&usual, err);
    for (; ok && load->converted < IMAGES_WITH_FRAMES; load->converted++) {
        const char *path = debug_files->count
                               ? debug_files->items[load->converted % debug_files->count]
                               : usual.gl_pathv[load->converted % usual.gl_pathc];
        ok = add_copy(load, path, err) || cm_fail_in(err, "%s", path);
    }
    globfree(&usual);
    for (size_t i = IMAGES_WITH_FRAMES; i < IMAGES; i++) {
        const uint64_t words[] = {below(load, UINT64_MAX), below(load, UINT64_MAX),
                                  below(load, UINT64_MAX)};
        load->images[i].id = cm_id_from_bytes((cm_str){(const char *)words, 20});
    }
    if (!ok)
        bench_load_destroy(load);
    return ok ? load : NULL;
}

void bench_load_destroy(bench_load *load) {
    if (!load)
        return;
    for (size_t i = 0; i < IMAGES_WITH_FRAMES; i++)
        cm_mapping_deinit(&load->images[i].mapping);
    free(load->crashed.items);
    free(load->others.items);
    free(load);
}

static bool has_function(const image *in, uint64_t offset, bool exact) {
    cm_location locations[CM_MAX_INLINE_DEPTH];
    cm_chain chain;
    return cm_symmap_lookup(in->mapping.map, offset, exact, locations, &chain) && chain.depth;
}

static frame next_frame(bench_load *load) {
    if (load->frame_count && below(load, 100) < REPEATED_FRAMES_PERCENT)
        return load->frames[pick_repeat(load, load->frame_count)];
    for (;;) {
        uint64_t number = below(load, IMAGES_WITH_FRAMES);
        const image *in = &load->images[number];
        uint64_t offset = in->code.start + below(load, in->code.end - in->code.start);
        if (has_function(in, offset, true) && has_function(in, offset, false))
            return load->frames[slot_for_new(&load->frame_count, KNOWN_FRAMES)] =
                       (frame){(uint32_t)number, (uint32_t)offset};
    }
}

static const thread *next_thread(bench_load *load, known_threads *known) {
    if (known->count && below(load, 100) < REPEATED_THREADS_PERCENT)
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
        bases[i] = lowest + i * STRIDE % IMAGES * IMAGE_SIZE;
        cm_buf_add(out, i ? ",{" : "{");
        cm_buf_add(out, "\"name\":\"/opt/lib/lib");
        cm_buf_add_decimal(out, i);
        cm_buf_add(out, ".so\",\"id\":\"");
        cm_buf_add(out, load->images[i].id.hex);
        cm_buf_add(out, "\",\"base\":\"");
        cm_buf_add_hex(out, bases[i]);
        cm_buf_add(out, "\",\"size\":");
        cm_buf_add_decimal(out, IMAGE_SIZE);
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
            cm_buf_add_hex(out, bases[stack->frames[depth].image] + stack->frames[depth].offset);
            cm_buf_add_char(out, '"');
        }
        cm_buf_add(out, "]}");
    }
    cm_buf_add(out, "]}");
}
