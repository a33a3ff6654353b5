#include "report/dump/draft.h"

#include "report/dump/abort_message.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum {
    TEXT_BUDGET = 8 << 20,
    GUARD_SIZE = 64 * 1024,
    PAGE_SIZE = 4096,
    NARROWEST_ADDRESS = 36,
    KERNEL_BIT = 55
};

void cm_dump_draft_deinit(cm_dump_draft *draft) {
    free(draft->regions.items);
    free(draft->modules.items);
    free(draft->data.items);
    free(draft->threads.items);
    free(draft->registers.items);
    free(draft->tags.items);
}

void cm_dump_add_memory(cm_dump_draft *draft, uint64_t start, cm_str bytes) {
    if (bytes.size && start <= UINT64_MAX - bytes.size)
        CM_VEC_PUSH(&draft->regions, (cm_region){{start, bytes.size}, bytes.data});
}

void cm_dump_add_thread(cm_dump_draft *draft, uint64_t id, cm_registers registers) {
    CM_VEC_PUSH(&draft->threads,
                (cm_thread){.id = cm_dump_format(draft, "%" PRIu64, id), .id_is_number = true});
    CM_VEC_PUSH(&draft->registers, registers);
}

bool cm_dump_may_keep_text(cm_dump_draft *draft, size_t size) {
    draft->text_size += size;
    draft->crash->truncated |= draft->text_size > TEXT_BUDGET;
    return draft->text_size <= TEXT_BUDGET;
}

cm_str cm_dump_format(cm_dump_draft *draft, const char *format, ...) {
    char text[400];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    return cm_arena_copy(draft->arena, cm_str_of(text));
}

static int compare_spans(const void *left, const void *right) {
    const cm_span *a = left, *b = right;
    return a->start != b->start ? CM_COMPARE(a->start, b->start) : CM_COMPARE(b->size, a->size);
}

static int compare_regions(const void *left, const void *right) {
    int order = compare_spans(left, right);
    return order ? order
                 : CM_COMPARE((uintptr_t)((const cm_region *)left)->bytes,
                              (uintptr_t)((const cm_region *)right)->bytes);
}

static int compare_modules(const void *left, const void *right) {
    const cm_module *a = left, *b = right;
    int order = CM_COMPARE(a->image.is_unloaded, b->image.is_unloaded);
    order = order ? order : compare_spans(left, right);
    order = order ? order : cm_str_compare(a->image.id, b->image.id);
    return order ? order : cm_str_compare(a->image.path, b->image.path);
}

// A stack is often listed twice, and other pieces may lie within it.
static void order_regions(cm_dump_draft *draft) {
    CM_VEC_SORT(&draft->regions, compare_regions);
    size_t kept = 0;
    uint64_t end = 0;
    for (size_t i = 0; i < draft->regions.count; i++) {
        cm_region region = draft->regions.items[i];
        uint64_t overlap = end > region.span.start ? end - region.span.start : 0;
        if (overlap >= region.span.size)
            continue;
        end = region.span.start + region.span.size;
        draft->regions.items[kept++] = (cm_region){
            {region.span.start + overlap, region.span.size - overlap}, region.bytes + overlap};
    }
    draft->regions.count = kept;
}

// Where two libraries were unloaded from one place, nothing says which one a frame was in.
static void drop_ids_that_conflict(cm_module *unloaded, size_t count) {
    cm_module widest = {0};
    for (size_t i = 0, first = 0; i < count; i++) {
        if (!cm_span_holds(widest.span, unloaded[i].span.start)) {
            widest = unloaded[first = i];
            continue;
        }
        uint64_t reach = unloaded[i].span.start - widest.span.start + unloaded[i].span.size;
        widest.span.size = CM_MAX(widest.span.size, reach);
        if (!cm_str_equal(widest.image.id, unloaded[i].image.id) ||
            !cm_str_equal_nocase(widest.image.name, unloaded[i].image.name))
            for (widest.image.id.size = 0; first <= i; first++)
                unloaded[first].image.id = unloaded[first].image.code_id = (cm_str){0};
    }
}

static void order_modules(cm_dump_draft *draft, cm_dump *dump) {
    for (size_t i = 0; i < draft->modules.count; i++) {
        cm_image *image = &draft->modules.items[i].image;
        image->name = cm_str_clip(cm_str_base_name(image->path), CM_MAX_NAME_BYTES);
        image->id = image->id.size ? image->id : image->code_id;
        dump->loaded_count += !image->is_unloaded;
    }
    CM_VEC_SORT(&draft->modules, compare_modules);
    dump->modules = CM_ARENA_COPY_VEC(draft->arena, &draft->modules);
    dump->module_count = draft->modules.count;
    if (dump->module_count)
        drop_ids_that_conflict(dump->modules + dump->loaded_count,
                               dump->module_count - dump->loaded_count);
}

// arm64's signatures fill the bits that the system's addresses leave free, and systems differ.
static uint64_t address_mask_of(const cm_dump *dump, size_t thread_count) {
    if (dump->arch != CM_ARCH_ARM64)
        return cm_cpu_of(dump->arch)->word == 4 ? UINT32_MAX : UINT64_MAX;
    uint64_t used = (uint64_t)1 << (NARROWEST_ADDRESS - 1);
    for (size_t i = 0; i < dump->loaded_count; i++)
        used |= dump->modules[i].span.start + dump->modules[i].span.size - 1;
    for (size_t i = 0; i < dump->region_count; i++)
        used |= dump->regions[i].span.start << 8 >> 8;
    for (size_t i = 0; i < thread_count; i++)
        used |= dump->registers[i].values[cm_cpu_of(dump->arch)->sp] << 8 >> 8;
    return used >> KERNEL_BIT ? UINT64_MAX : UINT64_MAX >> __builtin_clzll(used);
}

// Only Windows says so itself. Elsewhere it is a fault between the stack's guard and its top.
static bool overflowed_stack(const cm_dump_draft *draft, const cm_dump *dump) {
    const cm_crash *crash = draft->crash;
    const cm_registers *registers = &dump->registers[crash->crashed];
    const cm_cpu *cpu = cm_cpu_of(dump->arch);
    uint64_t sp = registers->values[cpu->sp], fault = crash->fault_address;
    cm_span stack = cm_dump_stack(dump, sp).span;
    return draft->is_bad_access && crash->has_fault_address &&
           fault != registers->values[cpu->pc] && sp > GUARD_SIZE && fault >= sp - GUARD_SIZE &&
           fault < stack.start + (stack.size ? stack.size : PAGE_SIZE);
}

void cm_dump_draft_finish(cm_dump_draft *draft) {
    cm_arena *arena = draft->arena;
    cm_crash *crash = draft->crash;
    cm_dump *dump = crash->dump = CM_ARENA_NEW(arena, cm_dump, 1);
    order_regions(draft);
    CM_VEC_SORT(&draft->data, compare_spans);
    *dump = (cm_dump){.arch = draft->arch,
                      .system = draft->system,
                      .regions = CM_ARENA_COPY_VEC(arena, &draft->regions),
                      .region_count = draft->regions.count,
                      .data = CM_ARENA_COPY_VEC(arena, &draft->data),
                      .data_count = draft->data.count,
                      .registers = CM_ARENA_COPY_VEC(arena, &draft->registers)};
    order_modules(draft, dump);
    dump->address_mask = address_mask_of(dump, draft->threads.count);
    crash->arch = cm_str_of(cm_arch_name(draft->arch));
    crash->threads = CM_ARENA_COPY_VEC(arena, &draft->threads);
    crash->thread_count = draft->threads.count;
    crash->tags = CM_ARENA_COPY_VEC(arena, &draft->tags);
    crash->tag_count = draft->tags.count;
    if (cm_str_starts(crash->reason, "DUMP_REQUESTED")) // The program asked for it, and went on.
        crash->kind = CM_KIND_HANDLED;
    if (crash->thread_count && !crash->message.size && cm_str_starts(crash->reason, "SIGABRT")) {
        uint64_t sp = dump->registers[crash->crashed].values[cm_cpu_of(dump->arch)->sp];
        crash->message = cm_abort_message_find(dump, sp).text;
    }
    if (crash->thread_count && overflowed_stack(draft, dump))
        crash->reason = cm_dump_format(draft, "%.*s (stack overflow)", CM_STR_ARG(crash->reason));
}
