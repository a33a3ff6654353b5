// The parameters that WinDbg prints: in a row's brackets for kp, and one a line for kP.
#pragma once

#include "report/draft.h"

typedef struct {
    size_t call;       // An index into the draft's frames.
    size_t start, end; // In `text`.
} cm_windbg_list;

/** All zero is empty. */
typedef struct {
    CM_VEC(cm_windbg_list) of_calls;
    cm_buf text;
    bool is_open; // The last list's closing bracket is yet to come.
} cm_windbg_parameters;

void cm_windbg_parameters_deinit(cm_windbg_parameters *all);
/** Starts a call's list with what follows its opening bracket. */
void cm_windbg_parameters_open(cm_windbg_parameters *all, size_t call, cm_str text);
/** Whether the line reads as "TYPE NAME = VALUE", and is no row. */
bool cm_windbg_is_parameter(cm_str line);
/** Adds a line to the open list. */
void cm_windbg_parameters_add(cm_windbg_parameters *all, cm_str line);
/** Gives the finished draft's threads their `parameters`. */
void cm_windbg_parameters_finish(const cm_windbg_parameters *all, const cm_draft *draft);
