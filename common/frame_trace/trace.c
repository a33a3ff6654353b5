#include "frame_trace/trace.h"

#include "base/log.h"
#include "base/text.h"
#include "frame_trace/render.h"
#include "frame_trace/variables.h"
#include "mask/text.h"
#include "pipeline/walks.h"
#include "result/writer.h"

enum { MOST_WORDS = 256, WORDS_OF_LAST_FRAME = 8 };

struct cm_tracer {
    cm_store *store;
    cm_debug_info *debug_files;
    size_t debug_file_count;
};

typedef struct {
    bool was_sought;
    cm_mapping mapping;
} module_mapping;

typedef struct {
    const cm_tracer *tracer;
    const cm_crash *crash;
    const cm_kept_walk *walks;
    module_mapping *mappings; // For each module.
    bool as_json;
    cm_buf *out;
    cm_arena arena;
} tracing;

cm_tracer *cm_tracer_create(cm_store *store, const char *const *debug_files, size_t count,
                            cm_error *err) {
    cm_tracer *tracer = cm_alloc(1, sizeof *tracer);
    *tracer = (cm_tracer){store, cm_alloc(count, sizeof *tracer->debug_files), count};
    for (size_t i = 0; i < count; i++) {
        if (!cm_debug_info_init(&tracer->debug_files[i], debug_files[i], err)) {
            cm_tracer_destroy(tracer);
            return NULL;
        }
    }
    return tracer;
}

void cm_tracer_destroy(cm_tracer *tracer) {
    if (!tracer)
        return;
    for (size_t i = 0; i < tracer->debug_file_count; i++)
        cm_debug_info_deinit(&tracer->debug_files[i]);
    free(tracer->debug_files);
    free(tracer);
}

static cm_symmap *mapping_of(tracing *job, const cm_module *module) {
    module_mapping *known = &job->mappings[module - job->crash->dump->modules];
    if (!known->was_sought) {
        known->was_sought = true;
        cm_store_query query = {
            .id = module->image.id, .code_id = module->image.code_id, .name = module->image.name};
        cm_store_find(job->tracer->store, &query, 1);
        if (query.entry.size)
            cm_store_open_mapping(job->tracer->store, query.entry.blob, &known->mapping,
                                  &query.error);
    }
    return known->mapping.map;
}

static cm_code_place place_of(tracing *job, cm_module *module, uint64_t offset, bool is_exact) {
    cm_symmap *map = module ? mapping_of(job, module) : NULL;
    cm_location locations[CM_MAX_INLINE_DEPTH];
    cm_inline_chain chain;
    bool is_named =
        map && cm_symmap_lookup(map, offset, is_exact, locations, &chain) && chain.depth;
    return (cm_code_place){module ? module->image.name : (cm_str){0},
                           is_named ? locations[chain.depth - 1].function : (cm_str){0}, offset};
}

static const cm_debug_info *debug_file_of(const cm_tracer *tracer, const cm_module *module) {
    cm_id id;
    cm_debug_id as_guid = {0};
    if (!module || !cm_id_parse(module->image.id, &id))
        return NULL;
    if (cm_str_holds(module->image.id, "-")) // Old versions of Breakpad shorten a build id.
        cm_debug_id_from_id(&id, &as_guid);
    for (const cm_debug_info *each = tracer->debug_files;
         each < tracer->debug_files + tracer->debug_file_count; each++)
        if (strcmp(id.hex, each->file.build_id.hex) == 0 ||
            strcmp(as_guid.hex, cm_debug_id_from_build_id(&each->file.build_id).hex) == 0)
            return each;
    return NULL;
}

static void show(tracing *job, const cm_traced_frame *frame) {
    cm_buf_add(job->out, job->as_json && frame->number ? "," : "");
    (job->as_json ? cm_traced_frame_write_json : cm_traced_frame_write_text)(frame, job->out);
}

static void read_words(tracing *job, const cm_thread_context *context, uint64_t start, uint64_t end,
                       cm_traced_frame *frame) {
    size_t wanted = end > start ? (end - start) / context->cpu->word : 0;
    cm_stack_word *words = CM_ARENA_NEW(&job->arena, cm_stack_word, CM_MIN(wanted, MOST_WORDS));
    frame->words = words;
    frame->has_more_words = wanted > MOST_WORDS;
    for (size_t i = 0; i < CM_MIN(wanted, MOST_WORDS); i++) {
        cm_value word = cm_thread_context_word(context, start + i * context->cpu->word);
        cm_word_class word_class = cm_thread_context_classify(context, word);
        if (word_class.kind == CM_WORD_UNKNOWN)
            continue;
        cm_stack_word *added = &words[frame->word_count++];
        *added = (cm_stack_word){.address = word.place, .value = word.value};
        if (word_class.kind != CM_WORD_CODE)
            continue;
        // A return address may lie just past its function.
        uint64_t offset = word_class.address - word_class.module->span.start;
        added->place = place_of(job, word_class.module, offset, true);
        if (!added->place.function.size)
            added->place = place_of(job, word_class.module, offset, false);
    }
}

static size_t count_sure(const cm_walked_frames *frames) {
    size_t count = 0;
    while (count < frames->count && frames->items[count].trust != CM_TRUST_SCAN &&
           frames->items[count].trust != CM_TRUST_CFI_SCAN)
        count++;
    return count;
}

static cm_live_frame *make_live(tracing *job, const cm_kept_walk *walk, size_t sure) {
    const cm_dump *dump = job->crash->dump;
    cm_live_frame *frames = CM_ARENA_NEW(&job->arena, cm_live_frame, walk->frames.count);
    for (size_t i = 0; i < sure; i++) {
        const cm_walked_frame *walked = &walk->frames.items[i];
        cm_live_frame *live = &frames[i];
        *live = (cm_live_frame){dump, debug_file_of(job->tracer, walked->module),
                                .registers = walk->registers[i],
                                .callee = walked->is_exact ? NULL : live - 1};
        if (!live->info)
            continue;
        uint64_t base = live->info->file.code.base, address = base + walked->address;
        live->bias = walked->module->span.start - base;
        live->return_address = dump->arch == CM_ARCH_ARM ? address & ~UINT64_C(1) : address;
        live->address = live->return_address - !walked->is_exact;
        if (i + 1 < sure && walked[1].trust == CM_TRUST_CFI && !walked[1].is_exact) {
            live->caller = live + 1;
            live->cfa = walk->registers[i + 1].values[cm_cpu_of(dump->arch)->sp];
        }
    }
    return frames;
}

// Returns the number of the next frame. The rest are those that the client walked.
static size_t trace_walked_thread(tracing *job, size_t thread) {
    const cm_thread_context context = cm_thread_context_of(job->crash->dump, thread);
    const cm_kept_walk *walk = &job->walks[thread];
    size_t sure = count_sure(&walk->frames);
    const cm_live_frame *live = make_live(job, walk, sure);
    const cm_thread *shown = &job->crash->threads[thread];
    size_t number = 0;
    for (size_t i = 0; number < shown->frame_count && i < walk->frames.count; number++) {
        if (shown->frames[number].is_tail_call) // It has no registers and no stack.
            continue;
        const cm_walked_frame *walked = &walk->frames.items[i];
        cm_traced_frame frame = {number, .trust = walked->trust, .is_guess = i >= sure,
                                 .arch = context.dump->arch, .registers = walk->registers[i]};
        frame.place = place_of(job, walked->module, walked->address, walked->is_exact);
        if (live[i].info)
            cm_variables_read(&live[i], &job->arena, &frame.variables);
        uint64_t start = frame.registers.values[context.cpu->sp];
        uint64_t end = i + 1 < walk->frames.count
                           ? walk->registers[i + 1].values[context.cpu->sp]
                           : start + (uint64_t)WORDS_OF_LAST_FRAME * context.cpu->word;
        read_words(job, &context, start, end, &frame);
        show(job, &frame);
        free(frame.variables.items);
        i++;
    }
    return number;
}

static void trace_reported_thread(tracing *job, const cm_thread *thread, size_t first) {
    for (size_t i = first, reported = first; i < thread->frame_count; i++) {
        const cm_frame *given = &thread->frames[i];
        if (given->is_tail_call)
            continue;
        const cm_image *image = cm_frame_image(job->crash, given);
        const cm_inline_chain *chain = thread->chains ? &thread->chains[i] : NULL;
        cm_traced_frame frame = {i, .trust = given->trust,
                                 .is_guess = given->trust == CM_TRUST_SCAN};
        frame.place = (cm_code_place){
            image ? image->name : (cm_str){0},
            chain && chain->depth ? chain->locations[chain->depth - 1].function : (cm_str){0},
            given->has_address ? given->address : 0};
        frame.parameters = thread->parameters ? thread->parameters[reported++] : (cm_str){0};
        show(job, &frame);
    }
}

static void trace_thread(tracing *job, size_t index) {
    const cm_thread *thread = &job->crash->threads[index];
    // Jansson's numbers cannot hold every id, so it writes only the frames, one at a time.
    if (job->as_json) {
        CM_SCOPED(cm_arena) arena = {0};
        cm_buf_printf(job->out, "%s{\"crashed\":%s", index == job->crash->crashed ? "" : ",",
                      index == job->crash->crashed ? "true" : "false");
        if (thread->id_is_number)
            cm_buf_printf(job->out, ",\"id\":%.*s", CM_STR_ARG(thread->id));
        else
            cm_text_add_json_field(job->out, "id", cm_mask_text(thread->id, &arena));
        cm_buf_add(job->out, ",\"frames\":[");
    } else {
        cm_buf_add(job->out, thread->id.size ? "\nFrame trace of thread " : "\nFrame trace");
        cm_text_add_printable(job->out, thread->id);
        cm_buf_add_char(job->out, '\n');
    }
    size_t shown = job->crash->dump ? trace_walked_thread(job, index) : 0;
    trace_reported_thread(job, thread, shown);
    cm_buf_add(job->out, job->as_json ? "]}" : "");
    cm_arena_reset(&job->arena);
}

static void warn_of_other_builds(const cm_tracer *tracer, const cm_dump *dump) {
    for (const cm_debug_info *each = tracer->debug_files;
         each < tracer->debug_files + tracer->debug_file_count; each++) {
        bool is_used = false;
        for (size_t i = 0; i < dump->module_count; i++)
            is_used |= debug_file_of(tracer, &dump->modules[i]) == each;
        if (!is_used)
            cm_log(CM_LOG_WARNING,
                   "the debug file with build id %s is of none of the dump's images",
                   each->file.build_id.hex);
    }
}

static void add_trace(const cm_tracer *tracer, const cm_result *result, bool as_json, cm_buf *out) {
    const cm_crash *crash = result->crash;
    if (!crash->thread_count)
        return;
    if (crash->dump)
        warn_of_other_builds(tracer, crash->dump);
    size_t module_count = crash->dump ? crash->dump->module_count : 0;
    tracing job = {tracer, crash, result->walks, .as_json = as_json, .out = out};
    job.mappings = cm_alloc(module_count, sizeof *job.mappings);
    cm_buf_add(out, as_json ? "[" : "");
    trace_thread(&job, crash->crashed);
    for (size_t i = 0; i < crash->thread_count && !result->crashed_thread_only; i++)
        if (i != crash->crashed)
            trace_thread(&job, i);
    cm_buf_add(out, as_json ? "]" : "");
    for (size_t i = 0; i < module_count; i++)
        cm_mapping_deinit(&job.mappings[i].mapping);
    free(job.mappings);
    cm_arena_deinit(&job.arena);
}

void cm_tracer_write(const cm_tracer *tracer, const cm_result *result, const cm_settings *settings,
                     cm_buf *out) {
    if (settings->as_text) {
        add_trace(tracer, result, false, out);
        return;
    }
    CM_SCOPED(cm_buf) trace = {0};
    add_trace(tracer, result, true, &trace);
    cm_result traced = *result;
    traced.frame_trace_json = cm_buf_str(&trace);
    cm_result_write(&traced, settings->max_result_bytes, out);
}
