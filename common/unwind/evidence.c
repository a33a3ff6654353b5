#include "unwind/evidence.h"

#include "base/cursor.h"

typedef enum { OF_REGISTER, OF_WORD, OF_WORDS_WITH_NO_CODE, OF_BITS } subject;

enum { MOST_MODULES = 256 };

cm_scene cm_scene_of(cm_dump *dump, size_t thread) {
    cm_scene scene = {dump, cm_cpu_of(dump->arch), .registers = &dump->registers[thread]};
    scene.sp = scene.registers->values[scene.cpu->sp] & dump->address_mask;
    cm_span captured = cm_dump_stack(dump, scene.sp).span;
    scene.stack = (cm_span){scene.sp, captured.start + captured.size - scene.sp};
    return scene;
}

cm_value cm_scene_register(const cm_scene *scene, uint8_t number) {
    bool is_known = number < CM_REGISTER_COUNT && scene->registers->known >> number & 1;
    return is_known ? (cm_value){scene->registers->values[number], number, CM_FROM_REGISTER}
                    : (cm_value){0};
}

cm_value cm_scene_word(const cm_scene *scene, uint64_t address) {
    cm_cursor in = cm_cursor_over(cm_dump_memory(scene->dump, address));
    uint64_t value = scene->cpu->word == 8 ? cm_cursor_u64(&in) : cm_cursor_u32(&in);
    return (cm_value){value, address, in.failed ? CM_FROM_NOWHERE : CM_FROM_MEMORY};
}

cm_sight cm_scene_sight(const cm_scene *scene, cm_value value) {
    cm_sight sight = {.address = value.value & scene->dump->address_mask};
    if (value.from == CM_FROM_NOWHERE || !sight.address)
        sight.kind = value.from == CM_FROM_NOWHERE ? CM_SIGHT_UNKNOWN : CM_SIGHT_ZERO;
    else if (sight.address - scene->stack.start <= scene->stack.size)
        sight.kind = CM_SIGHT_STACK;
    else if (!(sight.module = cm_dump_module_at(scene->dump, sight.address)))
        sight.kind = CM_SIGHT_OTHER;
    else
        sight.kind = sight.module->image.is_unloaded || cm_dump_is_data(scene->dump, sight.address)
                         ? CM_SIGHT_DATA
                         : CM_SIGHT_CODE;
    return sight;
}

void cm_evidence_deinit(cm_evidence *evidence) {
    cm_buf_deinit(&evidence->facts);
    free((void *)evidence->modules.items);
}

void cm_evidence_start(cm_evidence *evidence, const cm_scene *scene) {
    evidence->scene = scene;
    evidence->facts.size = evidence->modules.count = evidence->run_count = 0;
    evidence->is_incomplete = false;
}

static size_t index_among(cm_modules *modules, cm_module *module) {
    size_t index = 0;
    while (index < modules->count && modules->items[index] != module)
        index++;
    if (index == modules->count && index < MOST_MODULES)
        CM_VEC_PUSH(modules, module);
    return index;
}

size_t cm_evidence_index_of(cm_evidence *evidence, cm_module *module) {
    size_t index = index_among(&evidence->modules, module);
    evidence->is_incomplete |= index == MOST_MODULES;
    return index;
}

// Addresses count from the thread's first stack pointer.
static void add_subject(cm_evidence *evidence, subject kind, uint64_t place) {
    cm_buf_add_char(&evidence->facts, (char)kind);
    cm_buf_add_varint(&evidence->facts, kind == OF_REGISTER ? place : place - evidence->scene->sp);
}

static void end_run(cm_evidence *evidence) {
    if (!evidence->run_count)
        return;
    add_subject(evidence, OF_WORDS_WITH_NO_CODE, evidence->run_start);
    cm_buf_add_varint(&evidence->facts, evidence->run_count);
    evidence->run_count = 0;
}

static uint64_t offset_of(const cm_scene *scene, cm_sight sight) {
    return sight.module                   ? sight.address - sight.module->span.start
           : sight.kind == CM_SIGHT_STACK ? sight.address - scene->sp
                                          : 0;
}

static void add_sight(cm_evidence *evidence, subject kind, uint64_t place, cm_sight sight) {
    end_run(evidence);
    add_subject(evidence, kind, place);
    cm_buf_add_varint(&evidence->facts,
                      (sight.module ? cm_evidence_index_of(evidence, sight.module) : 0) << 3 |
                          sight.kind);
    cm_buf_add_varint(&evidence->facts, offset_of(evidence->scene, sight));
}

cm_sight cm_evidence_look(cm_evidence *evidence, cm_value value) {
    cm_sight sight = cm_scene_sight(evidence->scene, value);
    if (value.from == CM_FROM_REGISTER)
        add_sight(evidence, OF_REGISTER, value.place, sight);
    else if (value.from == CM_FROM_MEMORY || (value.from == CM_FROM_NOWHERE && value.place))
        add_sight(evidence, OF_WORD, value.place, sight);
    else if (value.from != CM_FROM_NOWHERE) // Another thread's stack may end sooner.
        evidence->is_incomplete |= value.from == CM_FROM_RULE || sight.module;
    if (value.from == CM_FROM_STACK_POINTER && !sight.module)
        sight.kind = CM_SIGHT_STACK;
    return sight;
}

static bool is_no_code(cm_sight sight) {
    return sight.kind != CM_SIGHT_CODE && sight.kind != CM_SIGHT_UNKNOWN;
}

cm_sight cm_evidence_look_for_code(cm_evidence *evidence, uint64_t address) {
    const cm_scene *scene = evidence->scene;
    cm_sight sight = cm_scene_sight(scene, cm_scene_word(scene, address));
    if (!is_no_code(sight)) {
        add_sight(evidence, OF_WORD, address, sight);
        return sight;
    }
    if (address != evidence->run_start + evidence->run_count * scene->cpu->word)
        end_run(evidence);
    if (evidence->run_count++ == 0)
        evidence->run_start = address;
    return (cm_sight){.kind = CM_SIGHT_OTHER};
}

static bool has_bits(const cm_scene *scene, uint64_t address, uint64_t mask, uint64_t expected) {
    cm_value word = cm_scene_word(scene, address);
    return word.from != CM_FROM_NOWHERE && (word.value & mask) == expected;
}

bool cm_evidence_word_is(cm_evidence *evidence, uint64_t address, uint64_t mask,
                         uint64_t expected) {
    bool answer = has_bits(evidence->scene, address, mask, expected);
    end_run(evidence);
    add_subject(evidence, OF_BITS, address);
    cm_buf_add_varint(&evidence->facts, mask);
    cm_buf_add_varint(&evidence->facts, expected);
    cm_buf_add_char(&evidence->facts, (char)answer);
    return answer;
}

cm_str cm_evidence_finish(cm_evidence *evidence) {
    end_run(evidence);
    return cm_buf_str(&evidence->facts);
}

static bool fact_holds(cm_cursor *in, const cm_scene *scene, cm_modules *modules) {
    uint8_t kind = cm_cursor_u8(in);
    uint64_t place = cm_cursor_varint(in), address = scene->sp + place,
             first = cm_cursor_varint(in);
    if (kind == OF_WORDS_WITH_NO_CODE) {
        while (first && is_no_code(cm_scene_sight(scene, cm_scene_word(scene, address)))) {
            address += scene->cpu->word;
            first--;
        }
        return !first;
    }
    uint64_t second = cm_cursor_varint(in);
    if (kind == OF_BITS)
        return has_bits(scene, address, first, second) == cm_cursor_u8(in);
    cm_sight sight =
        cm_scene_sight(scene, kind == OF_REGISTER ? cm_scene_register(scene, (uint8_t)place)
                                                  : cm_scene_word(scene, address));
    return sight.kind == (first & 7) && offset_of(scene, sight) == second &&
           (!sight.module || index_among(modules, sight.module) == first >> 3);
}

bool cm_evidence_holds(cm_str facts, const cm_scene *scene, cm_modules *modules) {
    modules->count = 0;
    cm_cursor in = cm_cursor_over(facts);
    while (in.rest.size)
        if (!fact_holds(&in, scene, modules))
            return false;
    return !in.failed;
}
