// The thread is walked once more, because the pipeline keeps no registers.
#include "frame_trace/trace.h"

#include "base/log.h"
#include "base/text.h"
#include "frame_trace/render.h"
#include "frame_trace/variables.h"
#include "unwind/walk.h"

enum { MOST_WORDS = 256, WORDS_OF_LAST_FRAME = 8 };

struct cm_tracer {
    cm_store *store;
    cm_debug_info *debug_files;
    size_t debug_file_count;
};

typedef struct {
    bool was_sought;
    cm_mapping lines, rules;
} module_files;

typedef struct {
    const cm_tracer *tracer;
    const cm_crash *crash;
    module_files *files; // For each module.
    bool as_json;
    cm_buf *out;
    size_t shown; // Frames of this thread.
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

static const module_files *files_of(tracing *job, const cm_module *module) {
    module_files *files = &job->files[module - job->crash->dump->modules];
    if (files->was_sought)
        return files;
    files->was_sought = true;
    cm_store *store = job->tracer->store;
    cm_store_query query = {
        .id = module->image.id, .code_id = module->image.code_id, .name = module->image.name};
    cm_store_find(store, &query, 1);
    if (query.entry.size)
        cm_store_open_mapping(store, query.entry.blob, &files->lines, &query.error);
    if (query.entry.unwind.size)
        cm_store_open_blob(store, NULL, query.entry.unwind.blob, &files->rules, &query.error);
    return files;
}

static cm_unwind_table *rules_of(cm_module *module, void *context) {
    return files_of(context, module)->rules.unwind;
}
static cm_symmap *mapping_of(cm_module *module, void *context) {
    return files_of(context, module)->lines.map;
}

static cm_code_place place_of(tracing *job, cm_module *module, uint64_t offset, bool is_exact) {
    cm_symmap *map = module ? mapping_of(module, job) : NULL;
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
    cm_buf_add(job->out, job->as_json && job->shown++ ? "," : "");
    (job->as_json ? cm_trace_render_json : cm_trace_render_text)(frame, job->out);
}

static void read_words(tracing *job, const cm_thread_context *thread_context, uint64_t start,
                       uint64_t end, cm_traced_frame *frame) {
    size_t wanted = end > start ? (end - start) / thread_context->cpu->word : 0;
    cm_stack_word *words = CM_ARENA_NEW(&job->arena, cm_stack_word, CM_MIN(wanted, MOST_WORDS));
    frame->words = words;
    frame->has_more_words = wanted > MOST_WORDS;
    for (size_t i = 0; i < CM_MIN(wanted, MOST_WORDS); i++) {
        cm_value word =
            cm_thread_context_word(thread_context, start + i * thread_context->cpu->word);
        cm_word_class word_class = cm_thread_context_classify(thread_context, word);
        if (word_class.kind == CM_WORD_UNKNOWN)
            continue;
        cm_stack_word *added = &words[frame->word_count++];
        *added = (cm_stack_word){.address = word.place, .value = word.value};
        if (word_class.kind != CM_WORD_CODE)
            continue;
        // A return address may lie just past its function.
        added->place = place_of(job, word_class.module,
                                word_class.address - word_class.module->span.start, true);
        if (!added->place.function.size)
            added->place = place_of(job, word_class.module, added->place.offset, false);
    }
}

static size_t count_sure(const cm_walked_frames *frames) {
    size_t count = 0;
    while (count < frames->count && frames->items[count].trust != CM_TRUST_SCAN &&
           frames->items[count].trust != CM_TRUST_CFI_SCAN)
        count++;
    return count;
}

static cm_live_frame *make_live(tracing *job, const cm_walked_frames *frames,
                                const cm_registers *registers) {
    const cm_dump *dump = job->crash->dump;
    size_t sure = count_sure(frames);
    cm_live_frame *live = CM_ARENA_NEW(&job->arena, cm_live_frame, frames->count);
    for (size_t i = 0; i < sure; i++) {
        const cm_walked_frame *frame = &frames->items[i];
        const cm_debug_info *info = debug_file_of(job->tracer, frame->module);
        live[i] = (cm_live_frame){.registers = registers[i],
                                  .callee = frame->is_exact ? NULL : &live[i - 1]};
        if (!info)
            continue;
        uint64_t address = info->file.code.base + frame->address;
        address -= dump->arch == CM_ARCH_ARM ? address & 1 : 0;
        bool has_caller = i + 1 < sure && frame[1].trust == CM_TRUST_CFI && !frame[1].is_exact;
        live[i] =
            (cm_live_frame){dump,
                            info,
                            frame->module->span.start - info->file.code.base,
                            address,
                            address - !frame->is_exact,
                            registers[i],
                            has_caller ? registers[i + 1].values[cm_cpu_of(dump->arch)->sp] : 0,
                            has_caller ? &live[i + 1] : NULL,
                            live[i].callee};
    }
    return live;
}

static void trace_walked_thread(tracing *job, size_t thread) {
    cm_thread_context thread_context = cm_thread_context_of(job->crash->dump, thread);
    CM_SCOPED(cm_walk_dependencies) dependencies = {0};
    cm_walked_frames frames = {0};
    cm_variables variables = {0};
    size_t most = job->crash->threads[thread].frame_count + 1;
    cm_registers *registers = CM_ARENA_NEW(&job->arena, cm_registers, most);
    cm_walk_dependencies_start(&dependencies, &thread_context);
    cm_walk(&dependencies, &(cm_walk_sources){rules_of, mapping_of, job}, most, &frames, registers);
    const cm_live_frame *live = make_live(job, &frames, registers);
    for (size_t i = 0, sure = count_sure(&frames); i < CM_MIN(frames.count, most - 1);
         i++, variables.count = 0) {
        const cm_walked_frame *walked = &frames.items[i];
        if (live[i].info)
            cm_variables_read(&live[i], &job->arena, &variables);
        cm_traced_frame frame = {i,
                                 place_of(job, walked->module, walked->address, walked->is_exact),
                                 walked->trust,
                                 i >= sure,
                                 thread_context.dump->arch,
                                 registers[i],
                                 .variables = variables.items,
                                 .variable_count = variables.count};
        uint64_t sp = registers[i].values[thread_context.cpu->sp];
        read_words(job, &thread_context, sp,
                   i + 1 < frames.count
                       ? registers[i + 1].values[thread_context.cpu->sp]
                       : sp + (uint64_t)WORDS_OF_LAST_FRAME * thread_context.cpu->word,
                   &frame);
        show(job, &frame);
    }
    free(frames.items);
    free(variables.items);
}

static void trace_reported_thread(tracing *job, const cm_thread *thread) {
    for (size_t i = 0; i < thread->frame_count; i++) {
        const cm_frame *given = &thread->frames[i];
        const cm_image *image = cm_frame_image(job->crash, given);
        const cm_inline_chain *chain = thread->chains ? &thread->chains[i] : NULL;
        cm_traced_frame frame = {i, .trust = given->trust,
                                 .is_guess = given->trust == CM_TRUST_SCAN};
        frame.place = (cm_code_place){
            image ? image->name : (cm_str){0},
            chain && chain->depth ? chain->locations[chain->depth - 1].function : (cm_str){0},
            given->has_address ? given->address : 0};
        frame.parameters = thread->parameters ? thread->parameters[i] : (cm_str){0};
        show(job, &frame);
    }
}

static void trace_thread(tracing *job, size_t index) {
    const cm_thread *thread = &job->crash->threads[index];
    if (job->as_json) {
        cm_buf_printf(job->out, "%s{\"crashed\":%s", index == job->crash->crashed ? "" : ",",
                      index == job->crash->crashed ? "true" : "false");
        if (thread->id_is_number)
            cm_buf_printf(job->out, ",\"id\":%.*s", CM_STR_ARG(thread->id));
        else
            cm_text_add_json_field(job->out, "id", thread->id);
        cm_buf_add(job->out, ",\"frames\":[");
    } else {
        cm_buf_add(job->out, thread->id.size ? "\nFrame trace of thread " : "\nFrame trace");
        cm_text_add_printable(job->out, thread->id);
        cm_buf_add_char(job->out, '\n');
    }
    job->shown = 0;
    if (job->crash->dump)
        trace_walked_thread(job, index);
    else
        trace_reported_thread(job, thread);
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

void cm_tracer_add(cm_tracer *tracer, const cm_crash *crash, bool crashed_thread_only, bool as_json,
                   cm_buf *result) {
    if (!crash->thread_count)
        return;
    if (crash->dump)
        warn_of_other_builds(tracer, crash->dump);
    size_t module_count = crash->dump ? crash->dump->module_count : 0;
    tracing job = {tracer, crash, cm_alloc(module_count, sizeof(module_files)), as_json,
                   .out = result};
    if (as_json) {
        result->size--; // The closing brace.
        cm_buf_add(result, ",\"frame_trace\":[");
    }
    trace_thread(&job, crash->crashed);
    for (size_t i = 0; i < crash->thread_count && !crashed_thread_only; i++)
        if (i != crash->crashed)
            trace_thread(&job, i);
    cm_buf_add(result, as_json ? "]}" : "");
    for (size_t i = 0; i < module_count; i++) {
        cm_mapping_deinit(&job.files[i].lines);
        cm_mapping_deinit(&job.files[i].rules);
    }
    free(job.files);
    cm_arena_deinit(&job.arena);
}
