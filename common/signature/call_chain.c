#include "signature/call_chain.h"

#include "signature/calls.h"

// Two processes may each have a thread of one id. A thread never calls itself, so the first of the
// others counts.
static size_t find_caller(const cm_crash *crash, const bool *is_linked, cm_str id, bool *is_known) {
    for (size_t i = 0; i < crash->thread_count; i++) {
        if (!cm_str_equal(crash->threads[i].id, id))
            continue;
        *is_known = true;
        if (!is_linked[i])
            return i;
    }
    return crash->thread_count;
}

cm_call_chain cm_call_chain_follow(const cm_crash *crash, cm_arena *arena) {
    enum { MOST_LINKS = 256 };
    cm_call_chain chain = {
        .links = CM_ARENA_NEW(arena, cm_chain_link, CM_MIN(crash->thread_count, MOST_LINKS))};
    bool *is_linked = CM_ARENA_NEW(arena, bool, crash->thread_count);
    for (size_t at = crash->crashed; at < crash->thread_count;) {
        chain.is_cut = chain.count == MOST_LINKS;
        if (chain.is_cut)
            break;
        chain.links[chain.count++].thread = at;
        is_linked[at] = true;
        cm_str id = crash->threads[at].called_from;
        if (!id.size)
            break;
        bool is_known = false;
        at = find_caller(crash, is_linked, id, &is_known);
        chain.unknown_caller = is_known ? (cm_str){0} : id;
    }
    return chain;
}

static bool fits(const cm_project_rules *rules, cm_rule_kind kind, const cm_call *call) {
    return cm_rules_match(rules, kind, &call->target) &&
           !cm_rules_match(rules, CM_RULE_KEEP, &call->target);
}

static bool is_middleware(const cm_project_rules *rules, const cm_call *call) {
    return fits(rules, CM_RULE_MIDDLEWARE, call) || fits(rules, CM_RULE_DISPATCHER, call) ||
           fits(rules, CM_RULE_STARTER, call);
}

// Where the handler of the call ends. A server that was entered again while it waited has several
// dispatchers, and the outermost loses least.
static size_t end_of_handler(const cm_project_rules *rules, const cm_call *calls, size_t count) {
    size_t end = count;
    while (end && !fits(rules, CM_RULE_DISPATCHER, &calls[end - 1]))
        end--;
    if (!end) {
        while (end < count && !fits(rules, CM_RULE_STARTER, &calls[end]))
            end++;
        size_t below = end;
        while (below && is_middleware(rules, &calls[below - 1]))
            below--;
        if (below > 1 && fits(rules, CM_RULE_STOP, &calls[below - 1]) &&
            is_middleware(rules, &calls[below - 2]))
            end = below - 1; // `main` only runs the server's loop.
    }
    while (end && is_middleware(rules, &calls[end - 1]))
        end--;
    return end;
}

void cm_call_chain_trim(cm_call_chain *chain, const cm_project_rules *rules,
                        const cm_crash *crash) {
    CM_SCOPED(cm_call_list) list = {0};
    cm_crash view = *crash;
    for (size_t i = 0; i < chain->count; i++) {
        cm_chain_link *link = &chain->links[i];
        view.crashed = link->thread;
        cm_call_list_fill(&list, rules, &view);
        const cm_call *calls = list.calls.items;
        size_t first = 0, end = list.calls.count;
        if (i + 1 < chain->count)
            end = end_of_handler(rules, calls, end);
        if (i == 0 && end == 0) // The middleware itself crashed.
            end = list.calls.count;
        while (i > 0 && first < end && is_middleware(rules, &calls[first]))
            first++;
        link->first_call = first;
        link->end_call = end;
    }
}
