#include "symmap/call_graph.h"

static const uint32_t SEVERAL = UINT32_MAX;

typedef struct {
    const cm_builder *builder;
    cm_call_graph *graph;
    uint32_t *by_scope, *by_global_name, *by_local_name;
    cm_intmap by_start, by_id, by_origin;
    cm_intmap named_starts;
} linker;

void cm_call_graph_deinit(cm_call_graph *graph) {
    free(graph->functions.items);
    free(graph->ranges.items);
    free(graph->tail_calls.items);
    free(graph->calls.items);
    free(graph->exports.items);
}

// Of the scopes that start together, a function of the debug file comes before a symbol.
static void add_functions(linker *job) {
    cm_call_graph *graph = job->graph;
    for (size_t i = 0; i < job->builder->ranges.count; i++) {
        cm_scope_range range = job->builder->ranges.items[i];
        if (cm_builder_scope(job->builder, range.scope)->parent)
            continue;
        uint32_t *at_start = cm_intmap_at(&job->by_start, range.start);
        if (*at_start)
            continue;
        if (!job->by_scope[range.scope]) {
            job->by_scope[range.scope] = (uint32_t)graph->functions.count;
            CM_VEC_PUSH(&graph->functions, (cm_graph_function){0});
        }
        *at_start = job->by_scope[range.scope];
        cm_graph_function *function = &graph->functions.items[*at_start];
        CM_VEC_PUSH(&graph->ranges,
                    (cm_graph_range){range.start, range.size, *at_start, function->first_range});
        function->first_range = (uint32_t)graph->ranges.count - 1;
    }
}

static void claim(uint32_t *place, uint32_t function) {
    *place = function && (!*place || *place == function) ? function : SEVERAL;
}

static void add_entries(linker *job) {
    for (size_t i = 0; i < job->builder->callables.count; i++) {
        const cm_callable *entry = &job->builder->callables.items[i];
        uint32_t number = cm_intmap_get(&job->by_start, entry->start);
        claim(cm_intmap_at(&job->by_id, entry->id), number);
        if (entry->origin_id)
            claim(cm_intmap_at(&job->by_origin, entry->origin_id), number);
        if (!job->by_scope[entry->scope])
            continue;
        cm_graph_function *function = &job->graph->functions.items[job->by_scope[entry->scope]];
        const cm_scope *scope = cm_builder_scope(job->builder, entry->scope);
        function->is_known = entry->lists_tail_calls && !scope->ambiguous;
        function->is_complete = entry->lists_made_up_calls;
        function->is_external = scope->is_external;
    }
}

// The linker makes a hidden function's symbol local, so a local one counts if the source's is not.
static void add_symbols(linker *job) {
    const cm_builder *builder = job->builder;
    uint32_t main_name = 0;
    cm_string_set_find(&builder->names, cm_str_of("main"), &main_name);
    for (size_t i = 0; i < builder->symbols.count; i++) {
        const cm_symbol *symbol = &builder->symbols.items[i];
        uint32_t number = symbol->is_resolver ? 0 : cm_intmap_get(&job->by_start, symbol->start);
        *cm_intmap_at(&job->named_starts, symbol->start) = 1;
        if (symbol->rank)
            claim(&job->by_global_name[symbol->name], number);
        else
            claim(&job->by_local_name[symbol->name],
                  job->graph->functions.items[number].is_external ? number : 0);
    }
    bool is_library = !job->by_global_name[main_name] && !job->by_local_name[main_name];
    for (size_t i = 0; i < builder->symbols.count; i++) {
        const cm_symbol *symbol = &builder->symbols.items[i];
        if (!symbol->rank)
            continue;
        uint32_t number = cm_intmap_get(&job->by_start, symbol->start);
        job->graph->functions.items[number].may_be_replaced = is_library;
        bool is_repeat = i && symbol[-1].name == symbol->name && symbol[-1].rank;
        if (!is_repeat && job->by_global_name[symbol->name] != SEVERAL)
            CM_VEC_PUSH(&job->graph->exports, (cm_graph_export){symbol->name, number});
    }
}

// The linker drops the symbol of a weak function that it replaces, and may keep its code.
static bool has_symbol(const linker *job, uint32_t function) {
    const cm_graph_range *ranges = job->graph->ranges.items;
    for (uint32_t at = job->graph->functions.items[function].first_range; at; at = ranges[at].next)
        if (cm_intmap_get(&job->named_starts, ranges[at].start))
            return true;
    return false;
}

static cm_call_target target_of(const linker *job, const cm_call_record *call) {
    uint32_t name = call->target_name;
    uint32_t by_name =
        job->by_global_name[name] ? job->by_global_name[name] : job->by_local_name[name];
    uint32_t found = cm_intmap_get(&job->by_id, call->target_id);
    if (!found)
        found = cm_intmap_get(&job->by_origin, call->target_id);
    if (!found || (found != SEVERAL && by_name && by_name != found && !has_symbol(job, found)))
        found = by_name;
    if (!found)
        return (cm_call_target){.import = name};
    return (cm_call_target){.function = found == SEVERAL ? 0 : found};
}

static bool holds(const cm_call_graph *graph, const cm_graph_function *function, uint64_t address) {
    for (uint32_t at = function->first_range; at; at = graph->ranges.items[at].next)
        if (address - graph->ranges.items[at].start < graph->ranges.items[at].size)
            return true;
    return false;
}

static void add_tail_calls(linker *job) {
    cm_call_graph *graph = job->graph;
    for (size_t i = 0; i < job->builder->calls.count; i++) {
        const cm_call_record *call = &job->builder->calls.items[i];
        if (!call->is_tail || !job->by_scope[call->function])
            continue;
        cm_graph_function *function = &graph->functions.items[job->by_scope[call->function]];
        function->is_known &= holds(graph, function, call->address - !call->exact);
        CM_VEC_PUSH(&graph->tail_calls, (cm_graph_call){call->address, target_of(job, call),
                                                        function->first_tail_call, call->exact});
        function->first_tail_call = (uint32_t)graph->tail_calls.count - 1;
    }
}

static int compare_calls(const void *left, const void *right) {
    const cm_graph_call *a = left, *b = right;
    return a->address != b->address ? CM_COMPARE(a->address, b->address)
                                    : CM_COMPARE(a->next, b->next);
}

static void add_calls(linker *job) {
    cm_call_graph *graph = job->graph;
    for (size_t i = 0; i < job->builder->calls.count; i++) {
        const cm_call_record *call = &job->builder->calls.items[i];
        if (call->is_tail || !job->by_scope[call->function])
            continue;
        cm_call_target target = target_of(job, call);
        if (target.import || graph->functions.items[target.function].first_tail_call)
            CM_VEC_PUSH(&graph->calls, (cm_graph_call){call->address, target, .next = (uint32_t)i});
    }
    CM_VEC_SORT(&graph->calls, compare_calls);
}

cm_call_graph cm_call_graph_of(const cm_builder *builder) {
    cm_call_graph graph = {0};
    CM_VEC_PUSH(&graph.functions, (cm_graph_function){0});
    CM_VEC_PUSH(&graph.ranges, (cm_graph_range){0});
    CM_VEC_PUSH(&graph.tail_calls, (cm_graph_call){0});
    if (!builder->calls.count)
        return graph;
    size_t name_count = cm_string_set_count(&builder->names);
    linker job = {builder, &graph,
                  .by_scope = cm_alloc(builder->scopes.count + 1, sizeof(uint32_t)),
                  .by_global_name = cm_alloc(name_count, sizeof(uint32_t)),
                  .by_local_name = cm_alloc(name_count, sizeof(uint32_t))};
    add_functions(&job);
    add_entries(&job);
    add_symbols(&job);
    add_tail_calls(&job);
    add_calls(&job);
    free(job.by_scope);
    free(job.by_global_name);
    free(job.by_local_name);
    cm_intmap_deinit(&job.by_start);
    cm_intmap_deinit(&job.by_id);
    cm_intmap_deinit(&job.by_origin);
    cm_intmap_deinit(&job.named_starts);
    return graph;
}
