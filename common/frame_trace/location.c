#include "frame_trace/location.h"

#include <dwarf.h>

#include "frame_trace/call_sites.h"
#include "unwind/expression.h"

enum { DEEPEST = 32, MOST_NESTING = 16, MOST_OPERATIONS = 1000 };

typedef struct {
    const cm_live_frame *frame;
    Dwarf_Die *function;
    Dwarf_Attribute *attribute;
    int nesting;
    uint64_t stack[DEEPEST];
    size_t depth;
    bool top_is_value; // And not the variable's address.
    cm_variable_state state;
} machine;

/** With no size it gives what the expression works out, and reads no memory there. */
static cm_variable_state evaluate(machine run, size_t size, uint64_t *value);

static uint64_t fail(machine *run, cm_variable_state state) {
    run->state = run->state ? run->state : state;
    return 0;
}

static void push(machine *run, uint64_t value) {
    if (run->depth == DEEPEST)
        fail(run, CM_VARIABLE_OPTIMISED_OUT);
    else
        run->stack[run->depth++] = value;
}

static uint64_t peek(machine *run, uint64_t back) {
    return back < run->depth ? run->stack[run->depth - 1 - back]
                             : fail(run, CM_VARIABLE_OPTIMISED_OUT);
}

static uint64_t pop(machine *run) {
    uint64_t top = peek(run, 0);
    run->depth -= run->depth > 0;
    return top;
}

static bool is_from_gcc(Dwarf_Die *function) {
    Dwarf_Die unit;
    Dwarf_Attribute found;
    return cm_str_starts(cm_str_of(dwarf_formstring(dwarf_attr(
                             dwarf_diecu(function, &unit, NULL, NULL), DW_AT_producer, &found))),
                         "GNU");
}

// During a call, gcc names a scratch register only where it knows that the callee leaves it alone.
// clang names one regardless, and the value may be gone.
static uint64_t read_register(machine *run, uint64_t number) {
    const cm_live_frame *frame = run->frame;
    bool is_scratch =
        number < CM_REGISTER_COUNT && !(cm_cpu_of(frame->dump->arch)->preserved >> number & 1);
    while (is_scratch && !(frame->registers.known >> number & 1) && frame->callee &&
           is_from_gcc(run->function))
        frame = frame->callee;
    const cm_registers *registers = &frame->registers;
    return number < CM_REGISTER_COUNT && registers->known >> number & 1
               ? registers->values[number]
               : fail(run, CM_VARIABLE_ABSENT);
}

static uint64_t read_memory(machine *run, uint64_t address, size_t size) {
    cm_cursor in =
        cm_cursor_over(cm_dump_memory(run->frame->dump, address & run->frame->dump->address_mask));
    uint64_t value = cm_cursor_uint(&in, CM_MIN(size, sizeof value));
    return in.failed ? fail(run, CM_VARIABLE_ABSENT) : value;
}

static uint64_t evaluate_within(machine *run, const cm_live_frame *frame, Dwarf_Die *function,
                                Dwarf_Attribute *attribute) {
    uint64_t value = 0;
    fail(run,
         evaluate((machine){frame, function, attribute, .nesting = run->nesting + 1}, 0, &value));
    return value;
}

static uint64_t read_entry_value(machine *run, const Dwarf_Op *op) {
    const cm_live_frame *frame = run->frame, *caller = frame->caller;
    Dwarf_Attribute inner, argument, target;
    Dwarf_Op *ops;
    size_t count;
    cm_scopes scopes = {0};
    if (caller && caller->info)
        cm_scopes_find(caller->info, caller->address, &scopes);
    if (!caller || !scopes.count || dwarf_getlocation_attr(run->attribute, op, &inner) != 0 ||
        dwarf_getlocation(&inner, &ops, &count) != 0 || count != 1 ||
        !cm_call_site_argument(scopes.dies, caller->return_address, run->function,
                               (uint64_t)ops->atom - DW_OP_reg0, &argument, &target))
        return fail(run, CM_VARIABLE_OPTIMISED_OUT);
    machine aside = {.nesting = run->nesting};
    bool is_callee = !target.code || evaluate_within(&aside, caller, scopes.dies, &target) ==
                                         cm_function_entry(run->function) + frame->bias;
    uint64_t value = evaluate_within(&aside, caller, scopes.dies, &argument);
    return is_callee && !aside.state ? value : fail(run, CM_VARIABLE_OPTIMISED_OUT);
}

static uint64_t read_given(machine *run, const Dwarf_Op *op) {
    Dwarf_Attribute given;
    Dwarf_Addr address;
    Dwarf_Block block;
    if (op->atom == DW_OP_implicit_value &&
        dwarf_getlocation_implicit_value(run->attribute, op, &block) == 0) {
        cm_cursor in = cm_cursor_over((cm_str){(const char *)block.data, block.length});
        return cm_cursor_uint(&in, CM_MIN(block.length, sizeof(uint64_t)));
    }
    return dwarf_getlocation_attr(run->attribute, op, &given) == 0 &&
                   dwarf_formaddr(&given, &address) == 0
               ? address + run->frame->bias
               : fail(run, CM_VARIABLE_OPTIMISED_OUT);
}

// Gives what an operation that takes nothing from the stack pushes.
static bool find_operand(machine *run, const Dwarf_Op *op, uint64_t *value) {
    const cm_live_frame *frame = run->frame;
    uint8_t atom = op->atom;
    Dwarf_Attribute base;
    run->top_is_value = (atom >= DW_OP_reg0 && atom <= DW_OP_reg31) || atom == DW_OP_regx ||
                        atom == DW_OP_implicit_value;
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
        *value = atom - DW_OP_lit0;
    else if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
        *value = op->number;
    else if (atom >= DW_OP_reg0 && atom <= DW_OP_breg31)
        *value =
            read_register(run, (atom - DW_OP_reg0) % 32) + (atom >= DW_OP_breg0 ? op->number : 0);
    else if (atom == DW_OP_regx || atom == DW_OP_bregx)
        *value = read_register(run, op->number) + (atom == DW_OP_bregx ? op->number2 : 0);
    else if (atom == DW_OP_addr)
        *value = op->number + frame->bias;
    else if (atom == DW_OP_addrx || atom == DW_OP_GNU_addr_index || atom == DW_OP_implicit_value)
        *value = read_given(run, op);
    else if (atom == DW_OP_fbreg)
        *value = evaluate_within(run, frame, run->function,
                                 dwarf_attr(run->function, DW_AT_frame_base, &base)) +
                 op->number;
    else if (atom == DW_OP_call_frame_cfa)
        *value = frame->cfa ? frame->cfa : fail(run, CM_VARIABLE_ABSENT);
    else if (atom == DW_OP_entry_value || atom == DW_OP_GNU_entry_value)
        *value = read_entry_value(run, op);
    else if (atom == DW_OP_dup || atom == DW_OP_over || atom == DW_OP_pick)
        *value = peek(run, atom == DW_OP_pick ? op->number : atom == DW_OP_over);
    else
        return false;
    return true;
}

// Compilers convert twice in a row to narrow or widen an integer.
static uint64_t convert(machine *run, const Dwarf_Op *op, uint64_t value) {
    Dwarf_Die type;
    Dwarf_Attribute found;
    Dwarf_Word encoding = 0;
    if (!op->number)
        return value;
    int size = dwarf_getlocation_die(run->attribute, op, &type) == 0 ? dwarf_bytesize(&type) : 0;
    if (size < 1 || size > 8 ||
        dwarf_formudata(dwarf_attr(&type, DW_AT_encoding, &found), &encoding) != 0 ||
        (encoding != DW_ATE_signed && encoding != DW_ATE_unsigned))
        return fail(run, CM_VARIABLE_OPTIMISED_OUT);
    uint64_t sign = (uint64_t)1 << (8 * size - 1);
    value &= 2 * sign - 1;
    return encoding == DW_ATE_signed ? (value ^ sign) - sign : value;
}

static void run_operation(machine *run, const Dwarf_Op *op) {
    uint64_t top;
    if (find_operand(run, op, &top)) {
        push(run, top);
        return;
    }
    top = pop(run);
    switch (op->atom) {
    case DW_OP_drop:
        return;
    case DW_OP_stack_value:
        run->top_is_value = true;
        break;
    case DW_OP_deref:
    case DW_OP_deref_size:
        top = read_memory(run, top,
                          op->atom == DW_OP_deref ? cm_cpu_of(run->frame->dump->arch)->word
                                                  : op->number);
        break;
    case DW_OP_plus_uconst:
        top += op->number;
        break;
    case DW_OP_convert:
    case DW_OP_GNU_convert:
        top = convert(run, op, top);
        break;
    case DW_OP_neg:
        top = -top;
        break;
    case DW_OP_not:
        top = ~top;
        break;
    case DW_OP_abs:
        top = (int64_t)top < 0 ? -top : top;
        break;
    case DW_OP_swap: {
        uint64_t second = pop(run);
        push(run, top);
        top = second;
        break;
    }
    default: // Floating point and pointers to what has no address are beyond us.
        if (!cm_expression_calculate(op->atom, pop(run), top, &top))
            fail(run, CM_VARIABLE_OPTIMISED_OUT);
    }
    push(run, top);
}

static uint64_t take_piece(machine *run, size_t size) {
    uint64_t top = pop(run), value = run->top_is_value || !size ? top : read_memory(run, top, size);
    return size && size < sizeof value ? value & ~(UINT64_MAX << 8 * size) : value;
}

static size_t jump_target(const Dwarf_Op *ops, size_t count, const Dwarf_Op *jump) {
    enum { JUMP_SIZE = 3 };
    size_t index = 0;
    while (index < count &&
           ops[index].offset != jump->offset + JUMP_SIZE + (uint64_t)(int16_t)jump->number)
        index++;
    return index;
}

static cm_variable_state evaluate(machine run, size_t size, uint64_t *value) {
    Dwarf_Op *ops;
    size_t count, filled = 0;
    if (!run.attribute || run.nesting > MOST_NESTING ||
        dwarf_getlocation_addr(run.attribute, run.frame->address, &ops, &count, 1) != 1)
        return CM_VARIABLE_OPTIMISED_OUT;
    *value = 0;
    for (size_t next = 0, left = MOST_OPERATIONS; next < count && !run.state; left--) {
        const Dwarf_Op *op = &ops[next++];
        if (!left) {
            fail(&run, CM_VARIABLE_OPTIMISED_OUT);
        } else if (op->atom == DW_OP_piece) {
            *value |= filled < sizeof *value ? take_piece(&run, op->number) << 8 * filled : 0;
            filled += CM_MIN(op->number, sizeof *value);
        } else if (op->atom == DW_OP_skip || op->atom == DW_OP_bra) {
            next = op->atom == DW_OP_skip || pop(&run) ? jump_target(ops, count, op) : next;
        } else if (op->atom != DW_OP_nop) {
            run_operation(&run, op);
        }
    }
    if (!filled)
        *value = take_piece(&run, size);
    else if (filled < size)
        fail(&run, CM_VARIABLE_OPTIMISED_OUT);
    return run.state;
}

cm_variable_state cm_location_read(const cm_live_frame *frame, Dwarf_Die *function,
                                   Dwarf_Die *variable, size_t size, uint64_t *value) {
    Dwarf_Attribute found;
    Dwarf_Word constant;
    if (dwarf_formudata(dwarf_attr_integrate(variable, DW_AT_const_value, &found), &constant) ==
        0) {
        *value = constant;
        return CM_VARIABLE_KNOWN;
    }
    return evaluate((machine){frame, function,
                              .attribute = dwarf_attr_integrate(variable, DW_AT_location, &found)},
                    size, value);
}
