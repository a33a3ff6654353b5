#include "symmap/settle.h"

typedef enum { KEEP, DROP_INLINES, DROP_ALL } decision;
typedef CM_VEC(cm_scope_range) range_list;

static int compare_starts(const void *left, const void *right) {
    return CM_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

// The fixed rule: `malloc` before `__libc_malloc`, and then byte order.
static bool name_precedes(const cm_builder *builder, uint32_t a, uint32_t b) {
    if (!a || !b)
        return a != 0;
    cm_str left = cm_string_set_get(&builder->names, a);
    cm_str right = cm_string_set_get(&builder->names, b);
    int order = CM_COMPARE(strspn(left.data, "_"), strspn(right.data, "_"));
    return (order ? order : cm_str_compare(left, right)) < 0;
}

// lld leaves a folded function's debug entry without an address, but its symbol points at the copy
// that stayed. Giving it that range lets it compete for the name.
static void add_folded(const cm_builder *builder, range_list *functions) {
    CM_SCOPED(cm_intmap) discarded = {0};
    for (uint32_t scope = 1; scope <= builder->scopes.count; scope++)
        if (cm_builder_scope(builder, scope)->discarded)
            *cm_intmap_at(&discarded, cm_builder_scope(builder, scope)->name) = scope;
    size_t live_count = functions->count;
    for (size_t i = 0; i < builder->symbols.count && live_count; i++) {
        const cm_symbol *symbol = &builder->symbols.items[i];
        uint32_t scope = cm_intmap_get(&discarded, symbol->name);
        const cm_scope_range *live = scope ? bsearch(&symbol->start, functions->items, live_count,
                                                     sizeof *live, compare_starts)
                                           : NULL;
        if (live && cm_builder_scope(builder, live->scope)->name != symbol->name) {
            cm_scope_range range = {live->start, live->size, scope};
            CM_VEC_PUSH(functions, range);
        }
    }
    CM_VEC_SORT(functions, cm_scope_range_compare);
}

static void settle_rivals(cm_builder *builder, const cm_scope_range *rivals, size_t count,
                          uint8_t *fates) {
    uint32_t owner = 0, namer = 0;
    for (size_t i = 0; i < count; i++) {
        const cm_scope *scope = cm_builder_scope(builder, rivals[i].scope);
        if (!namer || name_precedes(builder, scope->name, cm_builder_scope(builder, namer)->name))
            namer = rivals[i].scope;
        if (!scope->discarded &&
            (!owner || name_precedes(builder, scope->name, cm_builder_scope(builder, owner)->name)))
            owner = rivals[i].scope;
    }
    cm_scope *winner = cm_builder_scope(builder, owner);
    cm_scope named = *cm_builder_scope(builder, namer);
    for (size_t i = 0; i < count; i++) {
        const cm_scope *rival = cm_builder_scope(builder, rivals[i].scope);
        if (rivals[i].scope == owner)
            continue;
        fates[rivals[i].scope] = DROP_ALL;
        if (rival->name == winner->name || rival->may_be_alias || winner->may_be_alias)
            continue;
        winner->ambiguous = true;
        // The inlined calls that we know of are those of whichever copy the linker kept. They hold
        // for every rival only if all come from one source, as a template's instances do.
        bool same_source = rival->declaration.file == winner->declaration.file &&
                           rival->declaration.line == winner->declaration.line;
        if (rival->discarded && !same_source && fates[owner] == KEEP)
            fates[owner] = DROP_INLINES;
    }
    winner->name = named.name;
    winner->unit = named.unit;
    winner->declaration = named.declaration;
    winner->origin = named.origin;
    winner->has_no_parameters = named.has_no_parameters;
}

static bool symbol_precedes(const cm_builder *builder, const cm_symbol *a, const cm_symbol *b) {
    if (a->size != b->size)
        return a->size > b->size;
    return a->rank != b->rank ? a->rank > b->rank : name_precedes(builder, a->name, b->name);
}

// Chooses among the sorted symbols that start where the next one does, and moves past them.
static cm_symbol take_best_symbol(const cm_builder *builder, size_t *next) {
    const cm_symbol *symbols = builder->symbols.items;
    size_t first = *next;
    cm_symbol best = symbols[first];
    for (; *next < builder->symbols.count && symbols[*next].start == best.start; ++*next)
        if (symbol_precedes(builder, &symbols[*next], &best))
            best = symbols[*next];
    for (size_t i = first; i < *next; i++)
        best.ambiguous |= symbols[i].ambiguous || (symbols[i].name != best.name &&
                                                   !symbols[i].may_be_alias && !best.may_be_alias);
    return best;
}

// Swift gives its closures addresses and inlined calls, and no name. One that has no symbol either
// is dropped, as its inlined calls would pass for functions.
static void name_by_symbols(cm_builder *builder, uint8_t *fates) {
    for (size_t i = 0; i < builder->ranges.count; i++) {
        cm_scope_range range = builder->ranges.items[i];
        cm_scope *scope = cm_builder_scope(builder, range.scope);
        if (scope->name || scope->parent)
            continue;
        size_t at = cm_builder_first_symbol_from(builder, range.start);
        if (at == builder->symbols.count || builder->symbols.items[at].start != range.start) {
            fates[range.scope] = DROP_ALL;
            continue;
        }
        cm_symbol best = take_best_symbol(builder, &at);
        scope->name = best.name;
        scope->ambiguous |= best.ambiguous;
    }
}

static void drop_losers(cm_builder *builder, uint8_t *fates) {
    for (uint32_t scope = 1; scope <= builder->scopes.count; scope++) {
        uint32_t parent = cm_builder_scope(builder, scope)->parent;
        if (parent && fates[parent] != KEEP)
            fates[scope] = DROP_ALL;
    }
    size_t kept = 0;
    for (size_t i = 0; i < builder->ranges.count; i++)
        if (fates[builder->ranges.items[i].scope] != DROP_ALL)
            builder->ranges.items[kept++] = builder->ranges.items[i];
    builder->ranges.count = kept;
}

static void settle_functions(cm_builder *builder) {
    range_list functions = {0};
    for (size_t i = 0; i < builder->ranges.count; i++)
        if (!cm_builder_scope(builder, builder->ranges.items[i].scope)->parent)
            CM_VEC_PUSH(&functions, builder->ranges.items[i]);
    CM_VEC_SORT(&functions, cm_scope_range_compare);
    add_folded(builder, &functions);

    uint8_t *fates = cm_alloc(builder->scopes.count + 1, 1);
    for (size_t first = 0, end = 0; first < functions.count; first = end) {
        while (end < functions.count && functions.items[end].start == functions.items[first].start)
            end++;
        if (end - first > 1)
            settle_rivals(builder, functions.items + first, end - first, fates);
    }
    name_by_symbols(builder, fates);
    drop_losers(builder, fates);
    free(fates);
    free(functions.items);
}

static void settle_symbols(cm_builder *builder) {
    for (size_t next = 0; next < builder->symbols.count;) {
        cm_symbol best = take_best_symbol(builder, &next);
        cm_scope scope = {.name = best.name, .ambiguous = best.ambiguous};
        cm_builder_add_range(builder, cm_builder_add_scope(builder, scope), best.start, best.size);
    }
}

// As cm_scope_range_compare orders them. There are millions, so it is a radix sort, which keeps the
// order of those that start together. They were added in the order of their scopes.
static void sort_ranges(cm_builder *builder) {
    enum { BITS = 11, DIGITS = 1 << BITS };
    size_t count = builder->ranges.count;
    cm_scope_range *from = builder->ranges.items;
    uint64_t varying = 0;
    bool is_by_scope = true;
    for (size_t i = 1; i < count; i++) {
        varying |= from[i].start ^ from[0].start;
        is_by_scope &= from[i - 1].scope <= from[i].scope;
    }
    if (!is_by_scope || count < DIGITS) {
        CM_VEC_SORT(&builder->ranges, cm_scope_range_compare);
        return;
    }
    cm_scope_range *to = cm_realloc(NULL, count, sizeof *to);
    for (unsigned shift = 0; shift < 64 && varying >> shift; shift += BITS) {
        size_t places[DIGITS + 1] = {0};
        for (size_t i = 0; i < count; i++)
            places[(from[i].start >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            places[digit] += places[digit - 1];
        for (size_t i = 0; i < count; i++)
            to[places[(from[i].start >> shift) % DIGITS]++] = from[i];
        cm_scope_range *sorted = to;
        to = from;
        from = sorted;
    }
    free(to);
    builder->ranges.items = from;
    builder->ranges.capacity = count;
}

uint32_t cm_builder_settle(cm_builder *builder) {
    cm_builder_sort_symbols(builder);
    settle_functions(builder);
    uint32_t first_symbol = (uint32_t)builder->scopes.count + 1;
    settle_symbols(builder);
    sort_ranges(builder);
    return first_symbol;
}
