#include "unwind/walker.h"

enum { WINDOWS_RSI_AND_RDI = 0x30 };

cm_unwind_table *cm_walker_rules_of(const cm_walker *walker, cm_module *module) {
    return module ? walker->sources->rules(module, walker->sources->context) : NULL;
}

cm_str cm_walker_rule_at(const cm_walker *walker, cm_word_class pc, bool is_exact) {
    cm_unwind_table *table = cm_walker_rules_of(walker, pc.module);
    uint64_t address =
        walker->thread->dump->arch == CM_ARCH_ARM ? pc.address & ~(uint64_t)1 : pc.address;
    return table ? cm_unwind_table_find(table, address - pc.module->span.start - !is_exact)
                 : (cm_str){0};
}

bool cm_walker_is_system(const cm_walker *walker, cm_module *module) {
    return module && walker->sources->is_system(module, walker->sources->context);
}

bool cm_walker_spend(const cm_walker *walker, size_t words) {
    bool has_enough = *walker->words_to_scan > words;
    *walker->words_to_scan = has_enough ? *walker->words_to_scan - words : 0;
    return has_enough;
}

bool cm_walker_is_trampoline(const cm_walker *walker, cm_word_class address) {
    cm_cursor rule = cm_cursor_over(cm_walker_rule_at(walker, address, false));
    return cm_unwind_rule_take_head(&rule).is_interrupt;
}

bool cm_walker_may_return_to(const cm_walker *walker, cm_word_class address) {
    if (address.kind != CM_WORD_CODE || address.address == address.module->span.start)
        return false;
    if (cm_walker_rule_at(walker, address, false).size)
        return true;
    cm_symmap *map = walker->sources->mapping(address.module, walker->sources->context);
    if (!map || cm_walker_function_at(walker, address, false).size)
        return true;
    return cm_symmap_get_info(map)->detail < CM_DETAIL_LINES &&
           !cm_walker_rules_of(walker, address.module);
}

cm_str cm_walker_function_at(const cm_walker *walker, cm_word_class address, bool is_exact) {
    cm_symmap *map =
        address.module ? walker->sources->mapping(address.module, walker->sources->context) : NULL;
    cm_location locations[CM_MAX_INLINE_DEPTH];
    cm_inline_chain chain;
    if (!map)
        return (cm_str){0};
    const cm_symmap_query query = {address.address - address.module->span.start, .exact = is_exact};
    if (!cm_symmap_answer(map, &query, walker->sources->arena, locations, &chain,
                          &(cm_tail_records){0}))
        return (cm_str){0};
    return chain.depth ? locations[chain.depth - 1].function : (cm_str){0};
}

void cm_walker_inherit(const cm_walker *walker, const cm_frame_state *frame,
                       cm_frame_state *caller) {
    const cm_dump *dump = walker->thread->dump;
    uint64_t preserved = walker->thread->cpu->preserved;
    preserved |=
        dump->system == CM_SYSTEM_WINDOWS && dump->arch == CM_ARCH_X86_64 ? WINDOWS_RSI_AND_RDI : 0;
    for (; preserved; preserved &= preserved - 1)
        caller->slots[__builtin_ctzll(preserved)] = frame->slots[__builtin_ctzll(preserved)];
}
