// libdw answers for one address at a time, and hides whether a register is undefined or merely not
// mentioned. So the programs are run here, once each.
#include "convert/unwind/readers.h"

#include <dwarf.h>

enum { MOST_REMEMBERED = 16 };

// A CIE: what the entries that refer to it share.
typedef struct {
    uint64_t code_factor, return_column;
    int64_t data_factor;
    uint8_t pointer_encoding;
    bool has_augmentation, is_usable;
    cm_unwind_rule initial;
} common_part;

typedef struct {
    const cm_cfi_section *section;
    const cm_cpu *cpu;
    cm_unwind_builder *builder;
    uint64_t common_at;
    common_part common;
    cm_unwind_rule rule, remembered[MOST_REMEMBERED];
    size_t remembered_count;
    uint64_t at, end;
    cm_step ignored; // Takes the rules of vector registers.
} machine;

static uint64_t sign_extend(uint64_t value, size_t width) {
    uint64_t sign = (uint64_t)1 << (8 * width - 1);
    return (value ^ sign) - sign;
}

static uint64_t take_pointer(const machine *run, cm_cursor *in, uint8_t encoding) {
    uint64_t place = run->section->address + (uint64_t)(in->rest.data - run->section->bytes.data);
    unsigned form = encoding & 7;
    bool is_signed = encoding & DW_EH_PE_signed;
    uint64_t value = 0;
    if (form == DW_EH_PE_uleb128) {
        value = is_signed ? (uint64_t)cm_cursor_signed_varint(in) : cm_cursor_varint(in);
    } else if (form <= DW_EH_PE_udata8) {
        size_t width = form == DW_EH_PE_absptr ? run->cpu->word : (size_t)1 << (form - 1);
        value = cm_cursor_uint(in, width);
        value = is_signed ? sign_extend(value, width) : value;
    }
    if (form > DW_EH_PE_udata8 || (encoding & 0x70) > DW_EH_PE_pcrel)
        cm_cursor_fail(in);
    value += (encoding & 0x70) == DW_EH_PE_pcrel ? place : 0;
    return run->cpu->word == 4 ? (uint32_t)value : value;
}

static uint8_t register_of(const machine *run, uint64_t column) {
    if (run->section->swaps_esp_and_ebp && column >> 1 == 2)
        return (uint8_t)(column ^ 1);
    return column < CM_REGISTER_COUNT ? (uint8_t)column : CM_NO_REGISTER;
}

static cm_step *step_of(machine *run, cm_unwind_rule *rule, uint64_t column) {
    uint8_t number = register_of(run, column);
    return number == CM_NO_REGISTER ? &run->ignored : &rule->registers[number];
}

static void advance_to(machine *run, uint64_t address) {
    address = CM_MIN(address, run->end);
    if (address <= run->at)
        return;
    cm_unwind_rule *rule = &run->rule;
    cm_step *column = step_of(run, rule, run->common.return_column), kept = *column;
    rule->return_address =
        kept.kind ? kept : cm_step_value(register_of(run, run->common.return_column), 0);
    if (!rule->head.is_interrupt) // Only an interrupted function gets its link register back.
        column->kind = CM_STEP_NONE;
    uint64_t base = run->section->code->base;
    cm_unwind_builder_add(run->builder, run->at - base, address - base, rule);
    *column = kept;
    run->at = address;
}

static int64_t scaled(const machine *run, uint64_t factored) {
    return (int64_t)(factored * (uint64_t)run->common.data_factor);
}

static uint64_t take_signed(cm_cursor *in) { return (uint64_t)cm_cursor_signed_varint(in); }

static cm_step saved_at(const machine *run, cm_step_kind kind, uint64_t factored) {
    return (cm_step){(uint8_t)kind, CM_SOURCE_CFA, scaled(run, factored), {0}};
}

// Where an instruction says that the column's register is. One that is unknown fails the cursor.
static cm_step take_register_step(machine *run, uint8_t op, uint64_t column, cm_cursor *in) {
    switch (op) {
    case DW_CFA_offset_extended:
        return saved_at(run, CM_STEP_AT, cm_cursor_varint(in));
    case DW_CFA_offset_extended_sf:
        return saved_at(run, CM_STEP_AT, take_signed(in));
    case DW_CFA_GNU_negative_offset_extended:
        return saved_at(run, CM_STEP_AT, -cm_cursor_varint(in));
    case DW_CFA_val_offset:
        return saved_at(run, CM_STEP_VALUE, cm_cursor_varint(in));
    case DW_CFA_val_offset_sf:
        return saved_at(run, CM_STEP_VALUE, take_signed(in));
    case DW_CFA_restore_extended:
        return *step_of(run, &run->common.initial, column);
    case DW_CFA_undefined:
        return (cm_step){.kind = CM_STEP_UNDEFINED};
    case DW_CFA_same_value:
        return cm_step_value(register_of(run, column), 0);
    case DW_CFA_register:
        return cm_step_value(register_of(run, cm_cursor_varint(in)), 0);
    case DW_CFA_expression:
    case DW_CFA_val_expression:
        return (cm_step){op == DW_CFA_expression ? CM_STEP_AT_EXPRESSION : CM_STEP_EXPRESSION,
                         .expression = cm_cursor_sized(in)};
    default:
        cm_cursor_fail(in);
        return (cm_step){0};
    }
}

static bool run_instruction(machine *run, uint8_t op, cm_cursor *in) {
    cm_step *cfa = &run->rule.cfa;
    switch (op) {
    case DW_CFA_nop:
    case DW_CFA_AARCH64_negate_ra_state: // Every return address is stripped of its signature.
        break;
    case DW_CFA_GNU_args_size:
        cm_cursor_varint(in);
        break;
    case DW_CFA_set_loc:
        advance_to(run, take_pointer(run, in, run->common.pointer_encoding));
        break;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        advance_to(run, run->at + run->common.code_factor *
                                      cm_cursor_uint(in, (size_t)1 << (op - DW_CFA_advance_loc1)));
        break;
    case DW_CFA_remember_state:
        if (run->remembered_count == MOST_REMEMBERED)
            return false;
        run->remembered[run->remembered_count++] = run->rule;
        break;
    case DW_CFA_restore_state:
        if (!run->remembered_count)
            return false;
        run->rule = run->remembered[--run->remembered_count];
        break;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_register:
        *cfa = cm_step_value(register_of(run, cm_cursor_varint(in)), cfa->offset);
        if (op != DW_CFA_def_cfa_register)
            cfa->offset =
                op == DW_CFA_def_cfa ? (int64_t)cm_cursor_varint(in) : scaled(run, take_signed(in));
        break;
    case DW_CFA_def_cfa_offset:
        cfa->offset = (int64_t)cm_cursor_varint(in);
        break;
    case DW_CFA_def_cfa_offset_sf:
        cfa->offset = scaled(run, take_signed(in));
        break;
    case DW_CFA_def_cfa_expression:
        cfa->kind = CM_STEP_EXPRESSION;
        cfa->expression = cm_cursor_sized(in);
        break;
    default: {
        uint64_t column = cm_cursor_varint(in);
        *step_of(run, &run->rule, column) = take_register_step(run, op, column, in);
    }
    }
    return true;
}

static bool run_program(machine *run, cm_cursor in) {
    run->remembered_count = 0;
    while (in.rest.size) {
        uint8_t op = cm_cursor_u8(&in), operand = op & 0x3f;
        if (op >= DW_CFA_restore)
            *step_of(run, &run->rule, operand) = *step_of(run, &run->common.initial, operand);
        else if (op >= DW_CFA_offset)
            *step_of(run, &run->rule, operand) = saved_at(run, CM_STEP_AT, cm_cursor_varint(&in));
        else if (op >= DW_CFA_advance_loc)
            advance_to(run, run->at + run->common.code_factor * operand);
        else if (!run_instruction(run, op, &in))
            return false;
    }
    return !in.failed;
}

// Gives the entry's body, and where its common part is. That is UINT64_MAX if it is one.
static cm_cursor take_entry(const cm_cfi_section *section, cm_cursor *all, uint64_t *common_at) {
    uint64_t size = cm_cursor_u32(all);
    bool is_wide = size == UINT32_MAX;
    cm_cursor in = cm_cursor_split(all, is_wide ? cm_cursor_u64(all) : size);
    uint64_t place = section->bytes.size - all->rest.size - in.rest.size;
    size_t width = is_wide && !section->is_eh_frame ? 8 : 4;
    uint64_t id = cm_cursor_uint(&in, width);
    if (section->is_eh_frame)
        *common_at = id ? place - id : UINT64_MAX;
    else
        *common_at = width == 4 && id == UINT32_MAX ? UINT64_MAX : id;
    return in;
}

static bool read_augmentation(machine *run, cm_str letters, cm_cursor *in) {
    if (!cm_str_eat(&letters, "z"))
        return !letters.size;
    run->common.has_augmentation = true;
    cm_cursor data = cm_cursor_over(cm_cursor_sized(in));
    for (size_t i = 0; i < letters.size; i++) {
        if (letters.data[i] == 'R')
            run->common.pointer_encoding = cm_cursor_u8(&data);
        else if (letters.data[i] == 'P')
            take_pointer(run, &data, cm_cursor_u8(&data) & 0xf);
        else if (letters.data[i] == 'L')
            cm_cursor_u8(&data);
        run->rule.head.is_interrupt |= letters.data[i] == 'S';
    }
    return !data.failed;
}

static void read_common_part(machine *run, uint64_t offset) {
    cm_cursor all = cm_cursor_at(run->section->bytes, offset);
    uint64_t kind;
    cm_cursor in = take_entry(run->section, &all, &kind);
    common_part *common = &run->common;
    *common = (common_part){0};
    run->rule = (cm_unwind_rule){0};
    run->common_at = offset;
    run->at = run->end = 0;
    uint8_t version = cm_cursor_u8(&in);
    cm_str letters = cm_cursor_cstr(&in);
    cm_cursor_take(&in, version >= 4 ? 2 : 0);
    common->code_factor = cm_cursor_varint(&in);
    common->data_factor = cm_cursor_signed_varint(&in);
    common->return_column = version == 1 ? cm_cursor_u8(&in) : cm_cursor_varint(&in);
    common->is_usable = kind == UINT64_MAX && common->return_column < CM_REGISTER_COUNT &&
                        read_augmentation(run, letters, &in) && run_program(run, in);
    common->initial = run->rule;
}

static void read_function(machine *run, cm_cursor in) {
    uint8_t encoding = run->common.pointer_encoding;
    run->at = take_pointer(run, &in, encoding);
    run->at -= run->section->arch == CM_ARCH_ARM ? run->at & 1 : 0;
    run->end = run->at + take_pointer(run, &in, encoding & 0xf);
    if (run->common.has_augmentation)
        cm_cursor_sized(&in);
    run->rule = run->common.initial;
    // The linker leaves the entries of dead functions in `.debug_frame`, at address 0. glibc's
    // trampolines start one byte early.
    const cm_code_map *code = run->section->code;
    if (in.failed || run->at < code->base ||
        !cm_code_map_find(code, run->at + run->rule.head.is_interrupt))
        return;
    if (run->at < run->end && run->end - code->base <= UINT32_MAX)
        CM_VEC_PUSH(&run->builder->function_ranges,
                    (cm_unwind_row){(uint32_t)(run->at - code->base),
                                    (uint32_t)(run->end - code->base), 0});
    if (run_program(run, in))
        advance_to(run, run->end);
}

void cm_cfi_read(const cm_cfi_section *section, cm_unwind_builder *builder) {
    if (!section->arch || !section->bytes.size)
        return;
    machine *run = cm_alloc(1, sizeof *run);
    run->section = section;
    run->cpu = cm_cpu_of(section->arch);
    run->builder = builder;
    run->common_at = UINT64_MAX;
    for (cm_cursor all = cm_cursor_over(section->bytes); all.rest.size;) {
        uint64_t common_at;
        cm_cursor in = take_entry(section, &all, &common_at);
        if (in.failed || common_at == UINT64_MAX)
            continue;
        if (common_at != run->common_at)
            read_common_part(run, common_at);
        if (run->common.is_usable)
            read_function(run, in);
    }
    free(run);
    cm_unwind_builder_settle(builder);
}
