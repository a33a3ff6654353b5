// Why a process died, in its system's words.
#pragma once

#include "report/dump/draft.h"

typedef struct {
    uint32_t code;   // A signal, a Mach exception or an NTSTATUS.
    uint32_t detail; // The signal's or the Mach exception's own code.
    uint64_t address;
    uint64_t parameters[3];
    size_t parameter_count;
} cm_exception;

/** Sets the crash's reason and fault address. */
void cm_dump_set_reason(cm_dump_draft *draft, const cm_exception *exception);
