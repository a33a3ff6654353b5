// crashmill beside symbolic, GSYM and llvm-symbolizer, on the same builds, events and addresses.
//
// A peer gets a list of builds, with "ID BASE STEM" on each line, where STEM.symcache and STEM.gsym
// are the converted files. It prints the seconds that it took once warm, and then its answers. For
// a file of bench_place, those are the innermost line numbers.
#include <inttypes.h>
#include <sys/stat.h>

#include "base/log.h"
#include "child.h"
#include "resolve/mappings.h"
#include "timing.h"

enum { PLACES_FOR_EACH_EVENT = 25, SYMBOLIZER_SHARE = 25, LEAST_AGREEMENT_PERCENT = 95 };

typedef CM_VEC(uint32_t) line_list;

typedef struct {
    bench_run *run;
    bench_events events; // Of one release.
    char *builds_path, *places_path, *questions_path, *store;
    bench_place *places;
    uint32_t *lines; // Ours.
    size_t place_count;
} contest;

static bool convert_for_peers(contest *self, cm_error *err) {
    cm_log(CM_LOG_INFO, "converting the debug files with the peers");
    const bench_run *run = self->run;
    CM_SCOPED(cm_buf) list = {0};
    double ours = 0, theirs = 0;
    for (size_t i = 0; i < self->events.build_count; i++) {
        const bench_debug_file *file = bench_build_file(&run->builds, i);
        BENCH_TEXT stem = cm_format("%s/%zu", run->folder, i % run->builds.count);
        BENCH_TEXT symcache = cm_format("%s.symcache", stem);
        BENCH_TEXT gsym = cm_format("%s.gsym", stem);
        const char *const by_symbolic[] = {"peers/symbolic-peer", "convert-demangled", file->path,
                                           symcache, NULL};
        const char *const by_llvm[] = {
            "peers/llvm-gsymutil", "--quiet", "--convert", file->path, "-o", gsym, NULL};
        CM_SCOPED(cm_file) printed = {0};
        if (i < run->builds.count && !(bench_capture(by_symbolic, NULL, &printed, NULL, err) &&
                                       bench_capture(by_llvm, NULL, &printed, NULL, err)))
            return cm_fail_in(err, "bench/peers/build makes the peers");
        struct stat status;
        if (stat(symcache, &status) != 0)
            return cm_fail_errno(err, symcache);
        ours += (double)file->mapping.size;
        theirs += (double)status.st_size;
        cm_buf_printf(&list, "%s %" PRIu64 " %s\n", bench_build_id(&run->builds, i).hex, file->base,
                      stem);
    }
    bench_note(&self->run->figures,
               (bench_meaning){"size_ratio", "our mappings' size, as a ratio to SymCache's",
                               .decimals = 3},
               ours / theirs);
    return cm_file_replace(self->builds_path, cm_buf_str(&list), err);
}

static bool choose_places(contest *self, cm_error *err) {
    CM_AUTO(bench_load) load = bench_load_create(&self->run->builds, self->run->shape);
    for (size_t i = 0; i < self->place_count; i++)
        self->places[i] = bench_load_next_place(load, 0);
    cm_str bytes = {(const char *)self->places, self->place_count * sizeof *self->places};
    return cm_file_replace(self->places_path, bytes, err);
}

static double take_seconds(cm_str *printed) {
    cm_str line = {0};
    cm_str_next_line(printed, &line);
    BENCH_TEXT text = cm_format("%.*s", CM_STR_ARG(line));
    return strtod(text, NULL);
}

// Tools differ on a few addresses, such as those of assembly. More than that is a broken run.
static void note_agreement(bench_run *run, const char *peer, const uint32_t *ours, size_t count,
                           const line_list *theirs) {
    size_t same = 0;
    for (size_t i = 0; i < CM_MIN(count, theirs->count); i++)
        same += ours[i] == theirs->items[i];
    BENCH_TEXT key = cm_format("%s_agreement_percent", peer);
    double percent = 100.0 * (double)same / (double)CM_MAX(count, 1);
    bench_note(&run->figures,
               (bench_meaning){key, "  its lines that are ours too, %", .decimals = 2}, percent);
    run->wrong += 100 * same < LEAST_AGREEMENT_PERCENT * count ? count - same : 0;
}

// The innermost line of each address in some results.
static void add_lines_of_results(cm_str results, line_list *lines) {
    static const char frame_start[] = "{\"image\":";
    cm_str_cut(&results, frame_start);
    for (bool is_innermost = true; results.size;) {
        cm_str frame = cm_str_cut(&results, frame_start), rest = frame;
        cm_str_cut(&rest, "\"line\":");
        uint64_t line = 0;
        if (is_innermost)
            CM_VEC_PUSH(lines,
                        cm_str_to_decimal(cm_str_cut(&rest, ","), &line) ? (uint32_t)line : 0);
        is_innermost = !cm_str_holds(frame, "\"inline\":true");
    }
}

static void keep_lines(size_t index, const cm_outcome *outcome, void *lines) {
    (void)index;
    add_lines_of_results(outcome->result, lines);
}

static void check_results(contest *self, const bench_events *events, const char *key,
                          cm_store *store, cm_str theirs) {
    enum { RESULTS_SHOWN = 100 };
    cm_settings settings = self->run->settings;
    settings.store = store;
    settings.redis = NULL;
    CM_AUTO(cm_engine) engine = cm_engine_create(&settings);
    CM_AUTO(cm_pipeline) pipeline = cm_pipeline_create(engine);
    line_list our_lines = {0}, their_lines = {0};
    cm_pipeline_run(pipeline, events->texts + self->run->warm_up, RESULTS_SHOWN, keep_lines,
                    &our_lines);
    add_lines_of_results(theirs, &their_lines);
    note_agreement(self->run, key, our_lines.items, our_lines.count, &their_lines);
    free(our_lines.items);
    free(their_lines.items);
}

static bool compare_events(contest *self, cm_store *store, cm_error *err) {
    static const char chart[] = "From event to result, microseconds";
    bench_run *run = self->run;
    cm_settings settings = run->settings;
    settings.redis = NULL;
    BENCH_TEXT warm_up = cm_format("%" PRIu64, run->warm_up);
    const char *const words[] = {"peers/symbolic-peer", "events", self->builds_path,
                                 self->events.path,     warm_up,  NULL};
    bench_cost ours;
    CM_SCOPED(cm_file) printed = {0};
    if (!bench_time(run, &self->events, settings, self->store, bench_usual_plan(run, 1), &ours,
                    err) ||
        !bench_capture(words, NULL, &printed, NULL, err))
        return false;
    cm_str rest = printed.bytes;
    double theirs = take_seconds(&rest) * 1e6 / (double)run->events;
    bench_note(&run->figures,
               (bench_meaning){"event_us", "an event: crashmill, us", .chart = chart}, ours.us);
    bench_note(&run->figures,
               (bench_meaning){"symbolic_event_us", "an event: on symbolic, us", .chart = chart},
               theirs);
    bench_note(&run->figures,
               (bench_meaning){"symbolic_event_ratio", "  as a ratio to ours", .decimals = 2},
               theirs / ours.us);
    check_results(self, &self->events, "symbolic_event", store, rest);
    return true;
}

// Each build has a file of its own, as it has a mapping of its own.
static bool list_fleet(const bench_run *run, size_t count, const char *path, cm_error *err) {
    CM_SCOPED(cm_buf) list = {0};
    for (size_t i = 0; i < count; i++) {
        BENCH_TEXT from = cm_format("%s/%zu.symcache", run->folder, i % run->builds.count);
        BENCH_TEXT to = cm_format("%s/fleet-%zu.symcache", run->folder, i);
        CM_SCOPED(cm_file) file = {0};
        if (!cm_file_load(&file, from, err) || !cm_file_replace_unsynced(to, file.bytes, err))
            return false;
        cm_buf_printf(&list, "%s 0 %s/fleet-%zu\n", bench_build_id(&run->builds, i).hex,
                      run->folder, i);
    }
    return cm_file_replace(path, cm_buf_str(&list), err);
}

static bool compare_fleet(contest *self, bench_shape shape, cm_error *err) {
    static const char chart[] = "From event to result in the fleet, microseconds";
    bench_run *run = self->run;
    CM_SCOPED(bench_events) events = {0};
    BENCH_TEXT location = bench_new_store(run, bench_build_count(&shape), err);
    CM_AUTO(cm_store) store = location ? cm_store_create(location, err) : NULL;
    if (!store || !bench_events_init(&events, run, shape, err) ||
        !list_fleet(run, events.build_count, self->builds_path, err))
        return false;
    cm_settings settings = run->settings;
    settings.redis = NULL;
    BENCH_TEXT warm_up = cm_format("%" PRIu64, run->warm_up);
    BENCH_TEXT memory = cm_format("%zu", settings.memory_bytes);
    const char *const words[] = {
        "peers/symbolic-peer", "events", self->builds_path, events.path, warm_up, memory, NULL};
    for (size_t i = 0; i < run->repeats; i++) {
        bench_cost ours;
        CM_SCOPED(cm_file) printed = {0};
        if (!bench_time(run, &events, settings, location, bench_usual_plan(run, 1), &ours, err) ||
            !bench_capture(words, NULL, &printed, NULL, err))
            return false;
        cm_str rest = printed.bytes;
        double theirs = take_seconds(&rest) * 1e6 / (double)run->events;
        bench_note(&run->figures,
                   (bench_meaning){"fleet_event_us", "in the fleet: crashmill, us", .chart = chart},
                   ours.us);
        bench_note(&run->figures,
                   (bench_meaning){"symbolic_fleet_event_us", "in the fleet: on symbolic, us",
                                   .chart = chart},
                   theirs);
        bench_note(&run->figures,
                   (bench_meaning){"symbolic_fleet_ratio", "  as a ratio to ours", .decimals = 2},
                   theirs / ours.us);
        check_results(self, &events, "symbolic_fleet", store, rest);
    }
    return true;
}

// As in a worker: the mappings are held for a batch, and between batches the cap may close them.
static bool look_up_batch(contest *self, cm_mappings *mappings, const cm_hash *blobs, size_t first,
                          size_t end, cm_error *err) {
    cm_symmap **maps = (cm_symmap **)cm_alloc(self->events.build_count, sizeof *maps);
    bool ok = true;
    for (size_t i = first; ok && i < end; i++) {
        bench_place place = self->places[i];
        cm_location locations[CM_MAX_INLINE_DEPTH];
        cm_inline_chain chain;
        if (!maps[place.build])
            maps[place.build] = cm_mappings_acquire(mappings, blobs[place.build], err);
        ok = maps[place.build] &&
             (cm_symmap_lookup(maps[place.build], place.offset, true, locations, &chain) ||
              cm_fail(err, CM_MALFORMED, "a mapping is damaged"));
        self->lines[i] = ok && chain.depth ? locations[0].line : 0;
    }
    for (size_t i = 0; i < self->events.build_count; i++)
        if (maps[i])
            cm_mappings_release(mappings, blobs[i]);
    free((void *)maps);
    return ok;
}

static bool time_our_lookups(contest *self, cm_store *store, double *ns, cm_error *err) {
    enum { BATCH = 1200 };
    cm_hash *blobs = cm_alloc(self->events.build_count, sizeof *blobs);
    for (size_t i = 0; i < self->events.build_count; i++) {
        cm_id id = bench_build_id(&self->run->builds, i);
        cm_store_query query = {.id = cm_str_of(id.hex)};
        cm_store_find(store, &query, 1);
        blobs[i] = query.entry.blob;
    }
    cm_mappings *mappings = cm_mappings_create(
        store, NULL, (cm_mapping_limits){.memory_bytes = self->run->settings.memory_bytes / 2});
    bool ok = true;
    for (int warm_and_then_timed = 0; warm_and_then_timed < 2; warm_and_then_timed++) {
        double start = bench_seconds();
        for (size_t first = 0; ok && first < self->place_count; first += BATCH)
            ok = look_up_batch(self, mappings, blobs, first,
                               CM_MIN(first + BATCH, self->place_count), err);
        *ns = (bench_seconds() - start) * 1e9 / (double)self->place_count;
    }
    cm_mappings_destroy(mappings);
    free(blobs);
    return ok;
}

static void note_lookups(contest *self, const char *key, const char *name, double ns, double ours) {
    BENCH_TEXT time_key = cm_format("%s_lookup_ns", key);
    BENCH_TEXT ratio_key = cm_format("%s_lookup_ratio", key);
    BENCH_TEXT label = cm_format("a look-up: %s, ns", name);
    bench_note(&self->run->figures,
               (bench_meaning){time_key, label, .chart = "A look-up with its names, nanoseconds"},
               ns);
    if (ours > 0)
        bench_note(&self->run->figures,
                   (bench_meaning){ratio_key, "  as a ratio to ours", .decimals = 2}, ns / ours);
}

static bool time_reader(contest *self, const char *key, const char *name, double ours,
                        cm_error *err) {
    BENCH_TEXT program = cm_format("peers/%s-peer", key);
    const char *const words[] = {program, "lookups", self->builds_path, self->places_path, NULL};
    CM_SCOPED(cm_file) printed = {0};
    if (!bench_capture(words, NULL, &printed, NULL, err))
        return false;
    cm_str rest = printed.bytes;
    note_lookups(self, key, name, take_seconds(&rest) * 1e9 / (double)self->place_count, ours);
    line_list lines = {0};
    uint64_t number;
    for (cm_str line; cm_str_next_line(&rest, &line) && cm_str_to_decimal(line, &number);)
        CM_VEC_PUSH(&lines, (uint32_t)number);
    note_agreement(self->run, key, self->lines, self->place_count, &lines);
    free(lines.items);
    return true;
}

// It parses the debug files as it goes, so what counts is the CPU that asking everything again
// adds.
static bool time_symbolizer(contest *self, double ours, cm_error *err) {
    size_t count = self->place_count / SYMBOLIZER_SHARE;
    CM_SCOPED(cm_buf) questions = {0};
    CM_SCOPED(cm_file) printed = {0};
    double cpu_seconds[2];
    for (size_t pass = 0; pass < CM_COUNT(cpu_seconds); pass++) {
        for (size_t i = 0; i < (pass ? 2 * count : count); i++) {
            bench_place place = self->places[i % count];
            const bench_debug_file *file = bench_build_file(&self->run->builds, place.build);
            cm_buf_printf(&questions, "\"%s\" 0x%" PRIx64 "\n", file->path,
                          file->base + place.offset);
        }
        const char *const words[] = {"peers/llvm-symbolizer", "--no-debuginfod", NULL};
        if (!cm_file_replace(self->questions_path, cm_buf_str(&questions), err) ||
            !bench_capture(words, self->questions_path, &printed, &cpu_seconds[pass], err))
            return false;
    }
    note_lookups(self, "llvm_symbolizer", "llvm-symbolizer",
                 CM_MAX(cpu_seconds[1] - cpu_seconds[0], 0) * 1e9 / (2 * (double)count), ours);
    line_list lines = {0};
    for (cm_str rest = printed.bytes; rest.size;) {
        cm_str answer = cm_str_cut(&rest, "\n\n");
        cm_str_cut(&answer, "\n");
        cm_str place = cm_str_cut(&answer, "\n"); // FILE:LINE:COLUMN
        place.size = cm_str_find_last(place, ":");
        uint64_t line = 0;
        cm_str_to_decimal(cm_str_skip(place, cm_str_find_last(place, ":") + 1), &line);
        CM_VEC_PUSH(&lines, (uint32_t)line);
    }
    note_agreement(self->run, "llvm_symbolizer", self->lines, count, &lines);
    free(lines.items);
    return true;
}

static bool compare_all(contest *self, cm_error *err) {
    cm_log(CM_LOG_INFO, "timing the peers");
    CM_AUTO(cm_store) store = cm_store_create(self->store, err);
    double ours;
    if (!store || !compare_events(self, store, err) || !time_our_lookups(self, store, &ours, err))
        return false;
    note_lookups(self, "crashmill", "crashmill", ours, 0);
    return time_reader(self, "symbolic", "SymCache", ours, err) &&
           time_reader(self, "gsym", "GSYM", ours, err) && time_symbolizer(self, ours, err);
}

bool bench_peers(bench_run *run, cm_error *err) {
    BENCH_TEXT builds_path = cm_format("%s/builds", run->folder);
    BENCH_TEXT places_path = cm_format("%s/places", run->folder);
    BENCH_TEXT questions_path = cm_format("%s/questions", run->folder);
    bench_shape fleet = run->shape, one_release = run->shape;
    fleet.dumps = one_release.dumps = 0; // The peer reads none.
    one_release.releases = 1;
    BENCH_TEXT store = bench_new_store(run, BENCH_RELEASE_BUILDS, err);
    size_t count = run->events * PLACES_FOR_EACH_EVENT;
    contest self = {.run = run,
                    .events.build_count = BENCH_RELEASE_BUILDS,
                    .builds_path = builds_path,
                    .places_path = places_path,
                    .questions_path = questions_path,
                    .store = store,
                    .places = cm_alloc(count, sizeof(bench_place)),
                    .lines = cm_alloc(count, sizeof(uint32_t)),
                    .place_count = count};
    run->figures.heading = "Beside the peers, on one thread";
    bool ok = store && convert_for_peers(&self, err) && choose_places(&self, err) &&
              bench_events_init(&self.events, run, one_release, err);
    for (size_t i = 0; ok && i < run->repeats; i++)
        ok = compare_all(&self, err);
    bench_events_deinit(&self.events);
    ok = ok && (fleet.releases == 1 || compare_fleet(&self, fleet, err));
    free(self.places);
    free(self.lines);
    return ok;
}
