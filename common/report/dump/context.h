// A thread's registers, as each kind of dump lays them out.
#pragma once

#include "model/dump.h"

/** From a minidump's or a microdump's CONTEXT. No register is known if it is cut short. */
cm_registers cm_context_read(cm_arch arch, cm_str context);
/** Tells the CPU by a CONTEXT's flags, for a minidump that has lost its system information. */
cm_arch cm_context_arch(cm_str context);
/** From the registers in a core file's NT_PRSTATUS. */
cm_registers cm_context_read_linux(cm_arch arch, cm_str registers);
