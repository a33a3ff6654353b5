// 32-bit ARM's exception tables: `.ARM.exidx` and `.ARM.extab`.
#pragma once

#include "convert/code_map.h"
#include "symmap/unwind_writer.h"

typedef struct {
    cm_str index, table;
    uint32_t index_address, table_address;
    const cm_code_map *code;
} cm_exidx;

void cm_exidx_read(const cm_exidx *tables, cm_unwind_builder *builder);
