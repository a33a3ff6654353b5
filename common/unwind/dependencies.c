#include "unwind/dependencies.h"

#include "base/cursor.h"

typedef enum { OF_REGISTER, OF_WORD, OF_WORDS_WITH_NO_CODE, OF_BITS, OF_REGISTER_VALUE } fact_kind;

enum { MOST_MODULES = 256 };

cm_thread_context cm_thread_context_of(cm_dump *dump, size_t thread_index) {
    cm_thread_context thread = {dump, cm_cpu_of(dump->arch),
                                .registers = &dump->registers[thread_index]};
    thread.sp = thread.registers->values[thread.cpu->sp] & dump->address_mask;
    cm_span captured = cm_dump_stack(dump, thread.sp).span;
    thread.stack = (cm_span){thread.sp, captured.start + captured.size - thread.sp};
    return thread;
}

cm_value cm_thread_context_register(const cm_thread_context *thread, uint8_t number) {
    bool is_known = number < CM_REGISTER_COUNT && thread->registers->known >> number & 1;
    return is_known ? (cm_value){thread->registers->values[number], number, CM_FROM_REGISTER}
                    : (cm_value){0};
}

cm_value cm_thread_context_word(const cm_thread_context *thread, uint64_t address) {
    cm_cursor in = cm_cursor_over(cm_dump_memory(thread->dump, address));
    uint64_t value = thread->cpu->word == 8 ? cm_cursor_u64(&in) : cm_cursor_u32(&in);
    return (cm_value){value, address, in.failed ? CM_FROM_NOWHERE : CM_FROM_MEMORY};
}

cm_str cm_thread_context_next_code(const cm_thread_context *thread) {
    enum { LONGEST_EPILOGUE = 64 };
    cm_str code = cm_dump_memory(thread->dump, thread->registers->values[thread->cpu->pc]);
    return cm_str_head(code, thread->cpu->word == 8 ? LONGEST_EPILOGUE : 0);
}

cm_word_class cm_thread_context_classify(const cm_thread_context *thread, cm_value value) {
    cm_word_class word = {.address = value.value & thread->dump->address_mask};
    if (value.from == CM_FROM_NOWHERE || !word.address)
        word.kind = value.from == CM_FROM_NOWHERE ? CM_WORD_UNKNOWN : CM_WORD_ZERO;
    else if (word.address - thread->stack.start <= thread->stack.size)
        word.kind = CM_WORD_STACK;
    else if (!(word.module = cm_dump_module_at(thread->dump, word.address)))
        word.kind = CM_WORD_OTHER;
    else
        word.kind = word.module->image.is_unloaded || cm_dump_is_data(thread->dump, word.address)
                        ? CM_WORD_DATA
                        : CM_WORD_CODE;
    return word;
}

void cm_walk_dependencies_deinit(cm_walk_dependencies *dependencies) {
    cm_buf_deinit(&dependencies->facts);
    free((void *)dependencies->modules.items);
}

void cm_walk_dependencies_start(cm_walk_dependencies *dependencies,
                                const cm_thread_context *thread) {
    dependencies->thread = thread;
    dependencies->facts.size = dependencies->modules.count = dependencies->run_count = 0;
    dependencies->is_incomplete = false;
}

static size_t index_among(cm_modules *modules, cm_module *module) {
    size_t index = 0;
    while (index < modules->count && modules->items[index] != module)
        index++;
    if (index == modules->count && index < MOST_MODULES)
        CM_VEC_PUSH(modules, module);
    return index;
}

size_t cm_walk_dependencies_index_of(cm_walk_dependencies *dependencies, cm_module *module) {
    size_t index = index_among(&dependencies->modules, module);
    dependencies->is_incomplete |= index == MOST_MODULES;
    return index;
}

// Addresses count from the thread's first stack pointer.
static void add_place(cm_walk_dependencies *dependencies, fact_kind kind, uint64_t place) {
    cm_buf_add_char(&dependencies->facts, (char)kind);
    cm_buf_add_varint(&dependencies->facts, kind == OF_REGISTER || kind == OF_REGISTER_VALUE
                                                ? place
                                                : place - dependencies->thread->sp);
}

static void end_run(cm_walk_dependencies *dependencies) {
    if (!dependencies->run_count)
        return;
    add_place(dependencies, OF_WORDS_WITH_NO_CODE, dependencies->run_start);
    cm_buf_add_varint(&dependencies->facts, dependencies->run_count);
    dependencies->run_count = 0;
}

static uint64_t offset_of(const cm_thread_context *thread, cm_word_class word) {
    return word.module                  ? word.address - word.module->span.start
           : word.kind == CM_WORD_STACK ? word.address - thread->sp
                                        : 0;
}

static void add_word(cm_walk_dependencies *dependencies, fact_kind kind, uint64_t place,
                     cm_word_class word) {
    end_run(dependencies);
    add_place(dependencies, kind, place);
    size_t index = word.module ? cm_walk_dependencies_index_of(dependencies, word.module) : 0;
    cm_buf_add_varint(&dependencies->facts, index << 3 | word.kind);
    cm_buf_add_varint(&dependencies->facts, offset_of(dependencies->thread, word));
}

cm_word_class cm_walk_dependencies_look(cm_walk_dependencies *dependencies, cm_value value) {
    cm_word_class word = cm_thread_context_classify(dependencies->thread, value);
    if (value.from == CM_FROM_REGISTER)
        add_word(dependencies, OF_REGISTER, value.place, word);
    else if (value.from == CM_FROM_MEMORY || (value.from == CM_FROM_NOWHERE && value.place))
        add_word(dependencies, OF_WORD, value.place, word);
    else if (value.from != CM_FROM_NOWHERE) // Another thread's stack may end sooner.
        dependencies->is_incomplete |= value.from == CM_FROM_RULE || word.module;
    if (value.from == CM_FROM_STACK_POINTER && !word.module)
        word.kind = CM_WORD_STACK;
    return word;
}

static bool is_no_code(cm_word_class word) {
    return word.kind != CM_WORD_CODE && word.kind != CM_WORD_UNKNOWN;
}

cm_word_class cm_walk_dependencies_look_for_code(cm_walk_dependencies *dependencies,
                                                 uint64_t address) {
    const cm_thread_context *thread = dependencies->thread;
    cm_word_class word =
        cm_thread_context_classify(thread, cm_thread_context_word(thread, address));
    if (!is_no_code(word)) {
        add_word(dependencies, OF_WORD, address, word);
        return word;
    }
    if (address != dependencies->run_start + dependencies->run_count * thread->cpu->word)
        end_run(dependencies);
    if (dependencies->run_count++ == 0)
        dependencies->run_start = address;
    return (cm_word_class){.kind = CM_WORD_OTHER};
}

static bool has_bits(const cm_thread_context *thread, uint64_t address, uint64_t mask,
                     uint64_t expected) {
    cm_value word = cm_thread_context_word(thread, address);
    return word.from != CM_FROM_NOWHERE && (word.value & mask) == expected;
}

bool cm_walk_dependencies_word_is(cm_walk_dependencies *dependencies, uint64_t address,
                                  uint64_t mask, uint64_t expected) {
    bool answer = has_bits(dependencies->thread, address, mask, expected);
    end_run(dependencies);
    add_place(dependencies, OF_BITS, address);
    cm_buf_add_varint(&dependencies->facts, mask);
    cm_buf_add_varint(&dependencies->facts, expected);
    cm_buf_add_char(&dependencies->facts, (char)answer);
    return answer;
}

bool cm_walk_dependencies_value_is(cm_walk_dependencies *dependencies, cm_value value,
                                   uint64_t expected) {
    if (value.from != CM_FROM_REGISTER)
        return value.from == CM_FROM_MEMORY &&
               cm_walk_dependencies_word_is(dependencies, value.place, UINT64_MAX, expected);
    end_run(dependencies);
    add_place(dependencies, OF_REGISTER_VALUE, value.place);
    cm_buf_add_varint(&dependencies->facts, expected);
    cm_buf_add_varint(&dependencies->facts, value.value == expected);
    return value.value == expected;
}

cm_str cm_walk_dependencies_finish(cm_walk_dependencies *dependencies) {
    end_run(dependencies);
    return cm_buf_str(&dependencies->facts);
}

static bool fact_holds(cm_cursor *in, const cm_thread_context *thread, cm_modules *modules) {
    uint8_t kind = cm_cursor_u8(in);
    uint64_t place = cm_cursor_varint(in), address = thread->sp + place,
             first = cm_cursor_varint(in);
    if (kind == OF_WORDS_WITH_NO_CODE) {
        while (first && is_no_code(cm_thread_context_classify(
                            thread, cm_thread_context_word(thread, address)))) {
            address += thread->cpu->word;
            first--;
        }
        return !first;
    }
    uint64_t second = cm_cursor_varint(in);
    if (kind == OF_REGISTER_VALUE)
        return (cm_thread_context_register(thread, (uint8_t)place).value == first) == second;
    if (kind == OF_BITS)
        return has_bits(thread, address, first, second) == cm_cursor_u8(in);
    cm_word_class word = cm_thread_context_classify(
        thread, kind == OF_REGISTER ? cm_thread_context_register(thread, (uint8_t)place)
                                    : cm_thread_context_word(thread, address));
    return word.kind == (first & 7) && offset_of(thread, word) == second &&
           (!word.module || index_among(modules, word.module) == first >> 3);
}

bool cm_walk_dependencies_holds(cm_str facts, const cm_thread_context *thread,
                                cm_modules *modules) {
    modules->count = 0;
    cm_cursor in = cm_cursor_over(facts);
    while (in.rest.size)
        if (!fact_holds(&in, thread, modules))
            return false;
    return !in.failed;
}
