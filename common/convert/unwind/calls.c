#include "convert/unwind/calls.h"

#include <endian.h>

#include "convert/unwind/instruction.h"

enum { LOOKED_AHEAD = 32, MOST_ROUNDS = 32, MOST_SECTIONS = 256, NO_FUNCTION = UINT32_MAX };

// What an FDE describes: a function, or the cold part of one. Places are offsets.
typedef struct {
    uint32_t start, end;
    cm_function_facts facts;
    uint16_t reaches; // By its tail calls.
    bool is_named;    // By a call or a jump.
} function;

typedef struct {
    uint32_t function; // An index, or NO_FUNCTION.
    uint16_t reaches;
} destination;

typedef struct {
    uint32_t returns_to;
    destination to;
    bool is_overwritten;
} call;

typedef struct {
    uint32_t from, to;
} jump;

typedef struct {
    const cm_linked_image *image;
    cm_unwind_builder *builder;
    CM_VEC(function) functions; // In order, and apart.
    cm_intmap numbers;          // By start, one more than the index.
    CM_VEC(call) calls;
    CM_VEC(jump) jumps;
    uint16_t kept_imports; // What a pointer may reach.
} reader;

static void reader_deinit(reader *from) {
    free(from->functions.items);
    cm_intmap_deinit(&from->numbers);
    free(from->calls.items);
    free(from->jumps.items);
}

void cm_linked_image_deinit(cm_linked_image *image) {
    free(image->sections.items);
    free(image->slots.items);
    cm_intmap_deinit(&image->slot_numbers);
}

void cm_linked_image_add_slot(cm_linked_image *image, uint64_t address, cm_import_slot slot) {
    CM_VEC_PUSH(&image->slots, slot);
    *cm_intmap_at(&image->slot_numbers, address) = (uint32_t)image->slots.count;
}

static cm_str code_at(const cm_linked_image *image, uint64_t address) {
    for (size_t i = 0; i < image->sections.count; i++) {
        const cm_loaded_section *section = &image->sections.items[i];
        if (section->is_code && address - section->address < section->bytes.size)
            return cm_str_skip(section->bytes, address - section->address);
    }
    return (cm_str){0};
}

// Functions and rows both begin with their start and their end.
static int compare_with_range(const void *key, const void *item) {
    uint64_t offset = *(const uint64_t *)key;
    const uint32_t *range = item;
    return offset < range[0] ? -1 : offset >= range[1];
}

static int compare_ranges(const void *left, const void *right) {
    const cm_unwind_row *a = left, *b = right;
    return a->start != b->start ? CM_COMPARE(a->start, b->start) : CM_COMPARE(b->end, a->end);
}

static void list_functions(reader *from) {
    cm_unwind_rows *ranges = &from->builder->function_ranges;
    CM_VEC_SORT(ranges, compare_ranges);
    for (size_t i = 0; i < ranges->count; i++) {
        cm_unwind_row range = ranges->items[i];
        if ((from->functions.count && range.start < CM_VEC_LAST(&from->functions).end) ||
            !code_at(from->image, from->image->base + range.start).size)
            continue;
        CM_VEC_PUSH(&from->functions, (function){range.start, range.end,
                                                 .facts.entries = cm_function_set_of(range.start)});
        *cm_intmap_at(&from->numbers, range.start) = (uint32_t)from->functions.count;
    }
}

static destination function_at(reader *from, uint64_t address) {
    uint64_t offset = address - from->image->base;
    uint32_t number = cm_intmap_get(&from->numbers, offset);
    function *found = number ? &from->functions.items[number - 1]
                             : bsearch(&offset, from->functions.items, from->functions.count,
                                       sizeof *found, compare_with_range);
    if (!found) // Code with no rule may jump anywhere.
        return (destination){NO_FUNCTION, CM_REACHES_POINTER};
    found->is_named = true;
    return (destination){(uint32_t)(found - from->functions.items), 0};
}

static destination destination_of(reader *from, const cm_instruction *each) {
    const cm_linked_image *image = from->image;
    uint64_t address = each->operand_kind == CM_OPERAND_SLOT ? each->operand : 0;
    if (each->operand_kind == CM_OPERAND_ADDRESS) {
        address = (image->arch == CM_ARCH_ARM64 ? cm_stub_slot_arm64 : cm_stub_slot_x86_64)(
            code_at(image, each->operand), each->operand);
        if (!address)
            return function_at(from, each->operand);
    }
    uint32_t number = cm_intmap_get(&image->slot_numbers, address);
    if (!number)
        return (destination){NO_FUNCTION, CM_REACHES_POINTER};
    cm_import_slot slot = image->slots.items[number - 1];
    destination to = slot.target ? function_at(from, slot.target) : (destination){NO_FUNCTION, 0};
    to.reaches |= slot.reaches;
    return to;
}

static void note_address(reader *from, uint64_t address, uint8_t entered) {
    uint64_t offset = address - from->image->base;
    if (offset < from->functions.items->start || offset > CM_VEC_LAST(&from->functions).start)
        return;
    uint32_t number = cm_intmap_get(&from->numbers, offset);
    if (number)
        from->functions.items[number - 1].facts.entered |= entered;
}

// This finds vtables, relocations' addends and exported symbols alike.
static void note_addresses_in_data(reader *from) {
    for (size_t i = 0; i < from->image->sections.count; i++) {
        const cm_loaded_section *section = &from->image->sections.items[i];
        uint64_t word;
        for (size_t at = -section->address % sizeof word;
             !section->is_code && at + sizeof word <= section->bytes.size; at += sizeof word) {
            memcpy(&word, section->bytes.data + at, sizeof word);
            note_address(from, le64toh(word), CM_ENTERED_BY_POINTER);
        }
    }
}

// A jump through a pointer is then a `switch`, and no tail call.
static bool has_frame_at(const reader *from, uint64_t offset) {
    const cm_unwind_rows *rows = &from->builder->settled;
    const cm_unwind_row *row =
        bsearch(&offset, rows->items, rows->count, sizeof *row, compare_with_range);
    cm_cursor in = cm_cursor_over(cm_string_set_get(&from->builder->rules, row ? row->rule : 0));
    const cm_cpu *cpu = cm_cpu_of(from->image->arch);
    uint8_t target;
    cm_step cfa;
    return !cm_unwind_rule_take_head(&in).is_for_body &&
           cm_unwind_rule_take_step(&in, &target, &cfa) &&
           (cfa.source != cpu->sp || cfa.offset > cpu->word);
}

// The frame pointer has one height at all calls if the stack grows only in the prologue, and
// changes otherwise only on the way out.
typedef struct {
    uint32_t height;
    uint64_t grew_at;
    bool has_fp, is_in_body, is_leaving, varies;
} frame_shape;

static void follow_stack(frame_shape *shape, const cm_instruction *each, uint64_t address,
                         bool is_local_jump) {
    if (each->stack == CM_STACK_SETS_FP) {
        shape->varies |= shape->has_fp;
        shape->has_fp = true;
    } else if (!shape->has_fp) {
        return;
    } else if (each->stack == CM_STACK_GROWS) {
        shape->varies |= shape->is_in_body;
        shape->height += shape->is_in_body ? 0 : each->growth;
        shape->grew_at = address;
    } else if (each->stack == CM_STACK_CHANGES) {
        shape->varies |= !shape->is_in_body;
        shape->is_leaving = true;
    } else if (each->flow != CM_FLOW_NEXT) {
        shape->varies |= shape->is_leaving && (each->flow == CM_FLOW_CALL || is_local_jump);
        // A large frame is made in a loop that touches each page.
        shape->varies |= !shape->is_in_body && is_local_jump && each->operand <= shape->grew_at;
        shape->is_leaving = false;
        shape->is_in_body = true;
    }
}

static void add_jump(reader *from, uint32_t index, const cm_instruction *each, uint64_t offset) {
    if (each->operand_kind == CM_OPERAND_NONE && has_frame_at(from, offset))
        return;
    destination to = destination_of(from, each);
    from->functions.items[index].reaches |= to.reaches;
    if (to.function != NO_FUNCTION)
        CM_VEC_PUSH(&from->jumps, (jump){index, to.function});
}

typedef struct {
    cm_arch arch;
    cm_str code; // From its start to the end of its section.
    uint64_t start, size;
} function_code;

static cm_instruction instruction_at(const function_code *body, uint64_t at) {
    cm_str code = cm_str_skip(body->code, at);
    return body->arch == CM_ARCH_ARM64 ? cm_instruction_arm64(code, body->start + at)
                                       : cm_instruction_x86_64(code, body->start + at);
}

static bool is_local_jump(const function_code *body, const cm_instruction *each) {
    return each->flow >= CM_FLOW_JUMP && each->operand_kind == CM_OPERAND_ADDRESS &&
           each->operand - body->start < body->size;
}

// Whether every path from here soon makes a call, with the stack pointer where it is.
static bool calls_again(const function_code *body, uint64_t at) {
    uint64_t paths[LOOKED_AHEAD + 1] = {at};
    size_t open = 1;
    for (int left = LOOKED_AHEAD; open && left && paths[open - 1] < body->size; left--) {
        at = paths[--open];
        cm_instruction each = instruction_at(body, at);
        if (each.stack || (each.flow > CM_FLOW_CALL && !is_local_jump(body, &each)))
            return false;
        if (each.flow >= CM_FLOW_JUMP)
            paths[open++] = each.operand - body->start;
        if (each.flow == CM_FLOW_NEXT || each.flow == CM_FLOW_BRANCH)
            paths[open++] = at + each.size;
    }
    return !open;
}

// clang loads an import's address once for several calls, into a register that survives them.
static void follow_pointers(reader *from, uint64_t *slots, cm_instruction *each) {
    enum { SURVIVING = 0xf028 << 1 };
    if (each->flow == CM_FLOW_CALL && slots[each->pointer]) {
        each->operand_kind = CM_OPERAND_SLOT;
        each->operand = slots[each->pointer];
    }
    if (each->flow != CM_FLOW_NEXT || each->stack)
        return;
    uint64_t slot = each->operand_kind == CM_OPERAND_SLOT ? each->operand : 0;
    uint32_t number = slot ? cm_intmap_get(&from->image->slot_numbers, slot) : 0;
    if (SURVIVING >> each->pointer & 1)
        slots[each->pointer] = slot;
    else if (number)
        from->kept_imports |= from->image->slots.items[number - 1].reaches;
}

static void read_function(reader *from, uint32_t index) {
    const cm_linked_image *image = from->image;
    function *own = &from->functions.items[index];
    function_code body = {image->arch, .start = image->base + own->start};
    body.code = code_at(image, body.start);
    body.size = CM_MIN(own->end - own->start, body.code.size);
    // The program's entry passes `main` to the C library.
    uint8_t entered = CM_ENTERED_BY_POINTER | (body.start == image->entry ? CM_ENTERED_AS_MAIN : 0);
    frame_shape shape = {0};
    uint64_t slots[1 + 16] = {0};
    for (uint64_t at = 0, next; at < body.size; at = next) {
        cm_instruction each = instruction_at(&body, at);
        next = at + each.size;
        bool is_local = is_local_jump(&body, &each);
        follow_stack(&shape, &each, body.start + at, is_local);
        follow_pointers(from, slots, &each);
        if (each.flow == CM_FLOW_CALL && next <= body.size)
            CM_VEC_PUSH(&from->calls,
                        (call){(uint32_t)(own->start + next), destination_of(from, &each),
                               image->arch == CM_ARCH_X86_64 && calls_again(&body, next)});
        else if (each.flow >= CM_FLOW_JUMP && !is_local)
            add_jump(from, index, &each, own->start + at);
        else if (each.flow == CM_FLOW_NEXT && each.operand_kind == CM_OPERAND_ADDRESS)
            note_address(from, each.operand, entered);
    }
    own->facts.has_fixed_frame = shape.has_fp && !shape.varies;
    own->facts.fp_height = shape.height;
}

// What enters a function also enters those that it jumps to, and reaches what they reach.
static void follow_jumps(reader *from) {
    for (size_t i = 0; i < from->functions.count; i++) {
        function *each = &from->functions.items[i];
        // Only a jump table can lead there.
        if (!each->is_named && !each->facts.entered) {
            each->facts.entered = CM_ENTERED_BY_POINTER;
            each->facts.entries = UINT64_MAX;
        }
        // There an address is made in two steps, which are not followed.
        each->facts.entered |= from->image->arch == CM_ARCH_ARM64 ? CM_ENTERED_BY_POINTER : 0;
    }
    bool has_changed = true;
    for (int round = 0; round < MOST_ROUNDS && has_changed; round++) {
        has_changed = false;
        for (size_t i = 0; i < from->jumps.count; i++) {
            function *source = &from->functions.items[from->jumps.items[i].from],
                     *target = &from->functions.items[from->jumps.items[i].to];
            has_changed |= source->facts.entries & ~target->facts.entries ||
                           source->facts.entered & ~target->facts.entered ||
                           target->reaches & ~source->reaches;
            target->facts.entries |= source->facts.entries;
            target->facts.entered |= source->facts.entered;
            source->reaches |= target->reaches;
        }
    }
}

void cm_calls_read(const cm_linked_image *image, cm_unwind_builder *builder) {
    if ((image->arch != CM_ARCH_X86_64 && image->arch != CM_ARCH_ARM64) ||
        image->sections.count > MOST_SECTIONS || !builder->settled.count)
        return;
    CM_SCOPED(reader)
    from = {.image = image, .builder = builder, .kept_imports = image->kept_imports};
    list_functions(&from);
    if (!from.functions.count)
        return;
    note_addresses_in_data(&from);
    for (uint32_t i = 0; i < from.functions.count; i++)
        read_function(&from, i);
    follow_jumps(&from);
    for (size_t i = 0; i < from.functions.count; i++) {
        const function *each = &from.functions.items[i];
        from.kept_imports |= each->facts.entered == CM_ENTERED_BY_POINTER ? each->reaches : 0;
        cm_unwind_builder_add_function(builder, each->start, each->end, each->facts);
    }
    for (size_t i = 0; i < from.calls.count; i++) {
        destination to = from.calls.items[i].to;
        cm_call_site site = {to.reaches, .is_overwritten = from.calls.items[i].is_overwritten};
        if (to.function != NO_FUNCTION) {
            site.reaches |= from.functions.items[to.function].reaches;
            site.target = cm_function_set_of(from.functions.items[to.function].start);
        }
        site.starts_function = cm_intmap_get(&from.numbers, from.calls.items[i].returns_to) != 0;
        if (site.reaches & CM_REACHES_POINTER)
            site.reaches |=
                from.kept_imports & (CM_REACHES_CHECK | CM_REACHES_CALLBACK | CM_REACHES_LIBC);
        cm_unwind_builder_add_call(builder, from.calls.items[i].returns_to, site);
    }
}
