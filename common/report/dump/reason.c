#include "report/dump/reason.h"

#include <inttypes.h>

typedef struct {
    uint32_t code;
    const char *name;
} named;

// The word at this place in a list, or nothing. "-" marks a gap.
static cm_str word_at(const char *list, uint64_t index) {
    cm_str rest = cm_str_of(list), word;
    while ((word = cm_str_next_word(&rest)).size && index)
        index--;
    return cm_str_is(word, "-") ? (cm_str){0} : word;
}

static cm_str name_in(const named *table, uint32_t code) {
    while (table->name && table->code != code)
        table++;
    return cm_str_of(table->name);
}

static void set_words(cm_dump_draft *draft, uint32_t code, cm_str name, cm_str detail) {
    name = name.size ? name : cm_dump_format(draft, "0x%08" PRIx32, code);
    draft->crash->reason =
        detail.size ? cm_dump_format(draft, "%.*s / %.*s", CM_STR_ARG(name), CM_STR_ARG(detail))
                    : name;
}

static void set_address(cm_dump_draft *draft, uint64_t address) {
    draft->crash->has_fault_address = true;
    draft->crash->fault_address = cm_cpu_of(draft->arch)->word == 4 ? (uint32_t)address : address;
}

static void describe_signal(cm_dump_draft *draft, const cm_exception *exception) {
    enum { BUS = 7, SEGV = 11, FROM_KERNEL = 0x80 };
    static const char signals[] = "- SIGHUP SIGINT SIGQUIT SIGILL SIGTRAP SIGABRT SIGBUS SIGFPE "
                                  "SIGKILL SIGUSR1 SIGSEGV SIGUSR2 SIGPIPE SIGALRM "
                                  "SIGTERM SIGSTKFLT SIGCHLD SIGCONT SIGSTOP SIGTSTP SIGTTIN "
                                  "SIGTTOU SIGURG SIGXCPU SIGXFSZ SIGVTALRM SIGPROF "
                                  "SIGWINCH SIGIO SIGPWR SIGSYS";
    static const named faults[] = {
        {4, "- ILL_ILLOPC ILL_ILLOPN ILL_ILLADR ILL_ILLTRP ILL_PRVOPC ILL_PRVREG ILL_COPROC "
            "ILL_BADSTK"},
        {5, "- TRAP_BRKPT TRAP_TRACE TRAP_BRANCH TRAP_HWBKPT"},
        {BUS, "- BUS_ADRALN BUS_ADRERR BUS_OBJERR BUS_MCEERR_AR BUS_MCEERR_AO"},
        {8, "- FPE_INTDIV FPE_INTOVF FPE_FLTDIV FPE_FLTOVF FPE_FLTUND FPE_FLTRES FPE_FLTINV "
            "FPE_FLTSUB"},
        {SEGV, "- SEGV_MAPERR SEGV_ACCERR SEGV_BNDERR SEGV_PKUERR - - - SEGV_MTEAERR SEGV_MTESERR "
               "SEGV_CPERR"},
        {31, "- SYS_SECCOMP"},
        {0}};
    uint32_t code = exception->code;
    cm_str kinds = name_in(faults, code);
    bool was_sent = (int32_t)exception->detail < 0;
    cm_str detail = was_sent ? word_at("- SI_QUEUE SI_TIMER SI_MESGQ SI_ASYNCIO SI_SIGIO SI_TKILL",
                                       (uint32_t)-(int64_t)exception->detail)
                    : exception->detail == FROM_KERNEL ? cm_str_of("SI_KERNEL")
                                                       : word_at(kinds.data, exception->detail);
    set_words(draft, code,
              code == UINT32_MAX ? cm_str_of("DUMP_REQUESTED") : word_at(signals, code), detail);
    if (kinds.size && !was_sent) // A signal that was sent has its sender there instead.
        set_address(draft, exception->address);
    // Misaligned and wrongly tagged pointers point into the stack too.
    draft->is_bad_access =
        (code == SEGV && exception->detail <= 2) || (code == BUS && exception->detail == 2);
}

static cm_str mach_detail(const cm_dump_draft *draft, const cm_exception *exception) {
    static const named any[] = {
        {1, "KERN_INVALID_ADDRESS"}, {2, "KERN_PROTECTION_FAILURE"}, {8, "KERN_NO_ACCESS"},
        {9, "KERN_MEMORY_FAILURE"},  {10, "KERN_MEMORY_ERROR"},      {13, "EXC_I386_GPFLT"},
        {50, "KERN_CODESIGN_ERROR"}, {0x101, "EXC_ARM_DA_ALIGN"},    {0x102, "EXC_ARM_DA_DEBUG"},
        {0x103, "EXC_ARM_SP_ALIGN"}, {0x105, "EXC_ARM_PAC_FAIL"},    {0}};
    static const named software[] = {{0x10000, "SIGSYS"},
                                     {0x10001, "SIGPIPE"},
                                     {0x10002, "SIGABRT"},
                                     {0x10003, "EXC_SOFT_SIGNAL"},
                                     {0xdeadc0de, "UNCAUGHT_NS_EXCEPTION"},
                                     {0}};
    static const named on_x86[] = {
        {2, "- EXC_I386_INVOP"},
        {3, "- EXC_I386_DIV EXC_I386_INTO EXC_I386_NOEXT EXC_I386_EXTOVR EXC_I386_EXTERR "
            "EXC_I386_EMERR EXC_I386_BOUND EXC_I386_SSEEXTERR"},
        {6, "- EXC_I386_SGL EXC_I386_BPT"},
        {0}};
    static const named on_arm[] = {{2, "- EXC_ARM_UNDEFINED"},
                                   {3, "EXC_ARM_FP_UNDEFINED EXC_ARM_FP_IO EXC_ARM_FP_DZ "
                                       "EXC_ARM_FP_OF EXC_ARM_FP_UF EXC_ARM_FP_IX EXC_ARM_FP_ID"},
                                   {6, "- EXC_ARM_BREAKPOINT"},
                                   {0}};
    if (exception->code == 1 || exception->code == 5)
        return name_in(exception->code == 1 ? any : software, exception->detail);
    bool is_x86 = draft->arch == CM_ARCH_X86 || draft->arch == CM_ARCH_X86_64;
    return word_at(name_in(is_x86 ? on_x86 : on_arm, exception->code).data, exception->detail);
}

static void describe_mach_exception(cm_dump_draft *draft, const cm_exception *exception) {
    enum { BAD_ACCESS = 1, CRASH = 10 };
    static const char types[] = "- EXC_BAD_ACCESS EXC_BAD_INSTRUCTION EXC_ARITHMETIC EXC_EMULATION "
                                "EXC_SOFTWARE EXC_BREAKPOINT "
                                "EXC_SYSCALL EXC_MACH_SYSCALL EXC_RPC_ALERT EXC_CRASH EXC_RESOURCE "
                                "EXC_GUARD EXC_CORPSE_NOTIFY";
    static const char signals[] = "- SIGHUP SIGINT SIGQUIT SIGILL SIGTRAP SIGABRT SIGEMT SIGFPE "
                                  "SIGKILL SIGBUS SIGSEGV SIGSYS SIGPIPE SIGALRM SIGTERM";
    static const named made_up[] = {
        {0x43507378, "DUMP_REQUESTED"}, {0x43506e78, "UNCAUGHT_NS_EXCEPTION"}, {0}};
    uint32_t code = exception->code;
    cm_str name = word_at(types, code), detail = mach_detail(draft, exception);
    // Crashpad unwraps EXC_CRASH, whose code holds the signal. After `abort` it wraps nothing.
    bool wraps_signal = exception->parameter_count >= 2 && exception->parameters[0] == CRASH;
    if (code == CRASH || (!code && wraps_signal)) {
        name = word_at(types, CRASH);
        detail = word_at(
            signals, (wraps_signal ? exception->parameters[1] : exception->detail) >> 24 & 0xff);
    }
    set_words(draft, code, name.size ? name : name_in(made_up, code), detail);
    set_address(draft, exception->address);
    draft->is_bad_access = code == BAD_ACCESS && exception->detail <= 2;
}

static void describe_windows_exception(cm_dump_draft *draft, const cm_exception *exception) {
    static const named codes[] = {{0x0517a7ed, "DUMP_REQUESTED"},
                                  {0x40000015, "STATUS_FATAL_APP_EXIT"},
                                  {0x40010005, "DBG_CONTROL_C"},
                                  {0x80000001, "EXCEPTION_GUARD_PAGE"},
                                  {0x80000002, "EXCEPTION_DATATYPE_MISALIGNMENT"},
                                  {0x80000003, "EXCEPTION_BREAKPOINT"},
                                  {0x80000004, "EXCEPTION_SINGLE_STEP"},
                                  {0xc0000005, "EXCEPTION_ACCESS_VIOLATION"},
                                  {0xc0000006, "EXCEPTION_IN_PAGE_ERROR"},
                                  {0xc0000008, "EXCEPTION_INVALID_HANDLE"},
                                  {0xc000000d, "STATUS_INVALID_PARAMETER"},
                                  {0xc0000017, "STATUS_NO_MEMORY"},
                                  {0xc000001d, "EXCEPTION_ILLEGAL_INSTRUCTION"},
                                  {0xc0000025, "EXCEPTION_NONCONTINUABLE_EXCEPTION"},
                                  {0xc0000026, "EXCEPTION_INVALID_DISPOSITION"},
                                  {0xc000008c, "EXCEPTION_ARRAY_BOUNDS_EXCEEDED"},
                                  {0xc000008d, "EXCEPTION_FLT_DENORMAL_OPERAND"},
                                  {0xc000008e, "EXCEPTION_FLT_DIVIDE_BY_ZERO"},
                                  {0xc000008f, "EXCEPTION_FLT_INEXACT_RESULT"},
                                  {0xc0000090, "EXCEPTION_FLT_INVALID_OPERATION"},
                                  {0xc0000091, "EXCEPTION_FLT_OVERFLOW"},
                                  {0xc0000092, "EXCEPTION_FLT_STACK_CHECK"},
                                  {0xc0000093, "EXCEPTION_FLT_UNDERFLOW"},
                                  {0xc0000094, "EXCEPTION_INT_DIVIDE_BY_ZERO"},
                                  {0xc0000095, "EXCEPTION_INT_OVERFLOW"},
                                  {0xc0000096, "EXCEPTION_PRIV_INSTRUCTION"},
                                  {0xc00000fd, "EXCEPTION_STACK_OVERFLOW"},
                                  {0xc0000135, "STATUS_DLL_NOT_FOUND"},
                                  {0xc0000194, "EXCEPTION_POSSIBLE_DEADLOCK"},
                                  {0xc000027b, "STATUS_STOWED_EXCEPTION"},
                                  {0xc0000374, "STATUS_HEAP_CORRUPTION"},
                                  {0xc0000409, "STATUS_STACK_BUFFER_OVERRUN"},
                                  {0xc0000417, "STATUS_INVALID_CRUNTIME_PARAMETER"},
                                  {0xc000041d, "STATUS_FATAL_USER_CALLBACK_EXCEPTION"},
                                  {0xc0000420, "STATUS_ASSERTION_FAILURE"},
                                  {0xc0000602, "STATUS_FAIL_FAST_EXCEPTION"},
                                  {0xe0000008, "OUT_OF_MEMORY"},
                                  {0xe0434352, "CLR_EXCEPTION"},
                                  {0xe06d7363, "UNHANDLED_CPP_EXCEPTION"},
                                  {0}};
    static const char fast_fails[] =
        "FAST_FAIL_LEGACY_GS_VIOLATION FAST_FAIL_VTGUARD_CHECK_FAILURE "
        "FAST_FAIL_STACK_COOKIE_CHECK_FAILURE "
        "FAST_FAIL_CORRUPT_LIST_ENTRY FAST_FAIL_INCORRECT_STACK FAST_FAIL_INVALID_ARG "
        "FAST_FAIL_GS_COOKIE_INIT "
        "FAST_FAIL_FATAL_APP_EXIT FAST_FAIL_RANGE_CHECK_FAILURE FAST_FAIL_UNSAFE_REGISTRY_ACCESS "
        "FAST_FAIL_GUARD_ICALL_CHECK_FAILURE";
    uint32_t code = exception->code;
    cm_str name = name_in(codes, code);
    bool names_access =
        (code == 0xc0000005 || code == 0xc0000006) && exception->parameter_count >= 2;
    if (names_access)
        name = cm_dump_format(
            draft, "%s%.*s", name.data,
            CM_STR_ARG(word_at("_READ _WRITE - - - - - - _EXEC", exception->parameters[0])));
    set_words(draft, code, name,
              code == 0xc0000409 && exception->parameter_count
                  ? word_at(fast_fails, exception->parameters[0])
                  : (cm_str){0});
    set_address(draft, names_access ? exception->parameters[1] : exception->address);
}

void cm_dump_set_reason(cm_dump_draft *draft, const cm_exception *exception) {
    if (draft->system == CM_SYSTEM_WINDOWS)
        describe_windows_exception(draft, exception);
    else if (draft->system == CM_SYSTEM_APPLE)
        describe_mach_exception(draft, exception);
    else if (draft->system == CM_SYSTEM_LINUX)
        describe_signal(draft, exception);
    else
        set_words(draft, exception->code, (cm_str){0}, (cm_str){0});
}
