// As in gdb, every path from the called function to the goal is followed. If any tail call on the
// way has an unknown target, nothing is certain. Otherwise the calls that all paths start with, and
// those that all end with, are.
#include "symmap/tail_search.h"

#include "symmap/call_graph.h"
#include "symmap/tail_path.h"

// For each function that is called.
enum { MOST_GOALS = 64, MOST_STEPS = 4096 };
enum { OUTSIDE = 0 }; // As a goal: any import.

typedef struct {
    uint32_t calls[CM_MOST_TAIL_CALLS];
    size_t count;
} route;

typedef struct {
    const cm_call_graph *graph;
    uint32_t goal;
    int *steps_left;
    route current, first;
    size_t same_start, same_end;
    uint32_t import; // If all paths end in the same.
    bool may_miss_ways_out;
} search;

typedef struct {
    const cm_builder *builder;
    const cm_call_graph *graph;
    cm_tail_tables *tables;
    cm_buf *arrivals; // For each function.
    cm_buf record;
} planner;

typedef void (*path_sink)(planner *job, uint32_t goal, cm_tail_path *path, uint32_t name);

static bool compare_route(search *self, uint32_t import) {
    const route *first = &self->first, *current = &self->current;
    if (!first->count) {
        self->first = *current;
        self->same_start = self->same_end = current->count;
        self->import = import;
    }
    size_t start = 0, end = 0;
    while (start < CM_MIN(self->same_start, current->count) &&
           first->calls[start] == current->calls[start])
        start++;
    while (end < CM_MIN(self->same_end, current->count) &&
           first->calls[first->count - 1 - end] == current->calls[current->count - 1 - end])
        end++;
    self->same_start = start;
    self->same_end = end;
    self->import = self->import == import ? import : 0;
    return start || end;
}

static bool route_holds(const route *self, uint32_t call) {
    for (size_t i = 0; i < self->count; i++)
        if (self->calls[i] == call)
            return true;
    return false;
}

// Returns false as soon as nothing is certain.
static bool explore(search *self, uint32_t number) {
    const cm_graph_function *function = &self->graph->functions.items[number];
    const cm_graph_call *calls = self->graph->tail_calls.items;
    if (!function->is_known)
        return false;
    self->may_miss_ways_out |= !function->is_complete || function->may_be_replaced;
    for (uint32_t at = function->first_tail_call; at; at = calls[at].next) {
        if (--*self->steps_left < 0 || self->current.count == CM_MOST_TAIL_CALLS)
            return false;
        if (route_holds(&self->current, at))
            continue;
        cm_call_target target = calls[at].target;
        bool is_goal = self->goal == OUTSIDE ? target.import != 0 : target.function == self->goal;
        self->current.calls[self->current.count++] = at;
        if (!(is_goal ? compare_route(self, target.import) : explore(self, target.function)))
            return false;
        self->current.count--;
    }
    return true;
}

static cm_tail_path path_of(const planner *job, const search *done) {
    cm_tail_path path = {.name = cm_string_set_get(&job->builder->names, done->import),
                         .is_only_way_out = done->goal == OUTSIDE && !done->may_miss_ways_out};
    for (size_t i = 0; i < done->first.count; i++) {
        if (i >= done->same_start && i < done->first.count - done->same_end)
            continue;
        const cm_graph_call *call = &job->graph->tail_calls.items[done->first.calls[i]];
        path.jumps[path.count].address = call->address;
        path.jumps[path.count++].exact = call->exact;
    }
    return path;
}

// Gives the function itself first, and then what its tail calls reach.
static size_t list_goals(const cm_call_graph *graph, uint32_t from, uint32_t goals[MOST_GOALS]) {
    size_t count = 1;
    int steps_left = MOST_STEPS;
    goals[0] = from;
    for (size_t next = 0; next < count; next++) {
        uint32_t at = graph->functions.items[goals[next]].first_tail_call;
        for (; at && count < MOST_GOALS && steps_left-- > 0;
             at = graph->tail_calls.items[at].next) {
            goals[count] = graph->tail_calls.items[at].target.function;
            size_t known = 0;
            while (goals[known] != goals[count])
                known++;
            count += known == count;
        }
    }
    return count;
}

static void find_paths(planner *job, uint32_t from, path_sink sink, uint32_t name) {
    uint32_t goals[MOST_GOALS];
    int steps_left = MOST_STEPS;
    size_t count = list_goals(job->graph, from, goals);
    for (size_t i = 1; i < count; i++) {
        search self = {job->graph, goals[i], .steps_left = &steps_left};
        if (!explore(&self, from) || !self.first.count)
            continue;
        cm_tail_path path = path_of(job, &self);
        sink(job, goals[i], &path, name);
    }
}

static void add_departure(planner *job, uint32_t goal, cm_tail_path *path, uint32_t name) {
    (void)name;
    const cm_graph_range *ranges = job->graph->ranges.items;
    if (goal == OUTSIDE && (path->name.size || path->is_only_way_out))
        cm_tail_path_add(path, &job->record);
    for (uint32_t at = job->graph->functions.items[goal].first_range; at; at = ranges[at].next) {
        path->start = ranges[at].start;
        path->size = ranges[at].size;
        cm_tail_path_add(path, &job->record);
    }
}

static void add_arrival(planner *job, uint32_t goal, cm_tail_path *path, uint32_t name) {
    path->name = cm_string_set_get(&job->builder->names, name);
    if (goal != OUTSIDE)
        cm_tail_path_add(path, &job->arrivals[goal]);
}

static uint32_t record_of_call(planner *job, cm_call_target target) {
    job->record.size = 0;
    if (target.import)
        cm_tail_path_add(
            &(cm_tail_path){.name = cm_string_set_get(&job->builder->names, target.import)},
            &job->record);
    else
        find_paths(job, target.function, add_departure, 0);
    return cm_string_set_add(&job->tables->records, cm_buf_str(&job->record));
}

static void add_range(cm_record_ranges *table, cm_record_range range) {
    uint64_t end = table->count ? CM_VEC_LAST(table).start + CM_VEC_LAST(table).size : 0;
    if (range.record && range.start >= end)
        CM_VEC_PUSH(table, range);
}

static void plan_calls(planner *job) {
    CM_SCOPED(cm_intmap) records = {0}; // One more than each target's.
    for (size_t i = 0; i < job->graph->calls.count; i++) {
        const cm_graph_call *call = &job->graph->calls.items[i];
        uint32_t *record =
            cm_intmap_at(&records, (uint64_t)call->target.import << 32 | call->target.function);
        if (!*record)
            *record = 1 + record_of_call(job, call->target);
        add_range(&job->tables->calls, (cm_record_range){call->address - 1, 1, *record - 1});
    }
}

static void plan_functions(planner *job) {
    const cm_call_graph *graph = job->graph;
    job->arrivals = cm_alloc(graph->functions.count, sizeof *job->arrivals);
    for (size_t i = 0; i < graph->exports.count; i++)
        find_paths(job, graph->exports.items[i].function, add_arrival,
                   graph->exports.items[i].name);
    for (size_t i = 1; i < graph->ranges.count; i++) {
        const cm_graph_range *range = &graph->ranges.items[i];
        uint32_t record =
            cm_string_set_add(&job->tables->records, cm_buf_str(&job->arrivals[range->function]));
        add_range(&job->tables->functions, (cm_record_range){range->start, range->size, record});
    }
    for (size_t i = 0; i < graph->functions.count; i++)
        cm_buf_deinit(&job->arrivals[i]);
    free(job->arrivals);
}

cm_tail_tables cm_tail_tables_of(const cm_builder *builder) {
    cm_tail_tables tables = {0};
    CM_SCOPED(cm_call_graph) graph = cm_call_graph_of(builder);
    planner job = {builder, &graph, .tables = &tables};
    plan_calls(&job);
    plan_functions(&job);
    cm_buf_deinit(&job.record);
    return tables;
}

void cm_tail_tables_deinit(cm_tail_tables *tables) {
    cm_string_set_deinit(&tables->records);
    free(tables->calls.items);
    free(tables->functions.items);
}
