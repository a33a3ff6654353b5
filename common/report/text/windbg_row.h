// One row of a WinDbg stack, in any of the k command's layouts.
#pragma once

#include "report/text/row.h"

typedef struct {
    cm_draft_frame frame;
    uint64_t number, return_address; // The return address is the next row's address.
    uint64_t distance;               // From the name.
    cm_str parameters;               // All that follows kp's opening bracket.
    bool has_parameters;
    bool has_number, has_columns, has_return_address;
} cm_windbg_row;

bool cm_windbg_parse_row(cm_str line, cm_windbg_row *row);
/** Reads an address such as "00007ff6`c8ab1568". */
bool cm_windbg_parse_address(cm_str word, uint64_t *address);
/** Takes a last "[file @ line]" from the text. */
void cm_windbg_take_source(cm_str *text, cm_location *name);

/** Adds the parameters that follow a row's opening bracket to `list`, one a line. */
void cm_windbg_add_parameters(cm_buf *list, cm_str text);
/** Adds a line of kP's. Returns whether the closing bracket is yet to come. */
bool cm_windbg_add_parameter_line(cm_buf *list, cm_str line);
