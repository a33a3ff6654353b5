#include "model/location.h"

cm_handler_entry cm_handler_entry_by_name(cm_str function) {
    if (cm_str_eat(&function, "_")) {
        while (cm_str_eat(&function, "_"))
            continue;
        if (cm_str_is(function, "restore_rt") || cm_str_is(function, "sigtramp") ||
            cm_str_is(function, "kernel_rt_sigreturn") || cm_str_is(function, "kernel_sigreturn"))
            return CM_ENTRY_TRAMPOLINE;
    }
    if (!cm_str_eat(&function, "KiUserExceptionDispatch"))
        return CM_ENTRY_NONE;
    cm_str_eat(&function, "er");
    bool name_ends = !function.size || function.data[0] == '(' || function.data[0] == '@';
    return name_ends ? CM_ENTRY_DISPATCHER : CM_ENTRY_NONE;
}
