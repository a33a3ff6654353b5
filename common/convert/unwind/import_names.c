// What an import's name says about the frames that a call to it may leave on the stack.
#include "convert/unwind/calls.h"

static const char *const fatal[] = {"abort",
                                    "__assert",
                                    "__assert2",
                                    "__assert_fail",
                                    "__assert_perror_fail",
                                    "__stack_chk_fail",
                                    "__chk_fail",
                                    "__android_log_assert",
                                    "_ZSt9terminatev",
                                    "__cxa_call_terminate",
                                    "_ZSt21__glibcxx_assert_failPKciS0_S0_",
                                    "_ZNSt3__122__libcpp_verbose_abortEPKcz",
                                    NULL};

static const char *const leaves[] = {"memcpy",  "mempcpy", "memmove", "memset",  "memcmp", "memchr",
                                     "memrchr", "bcmp",    "strlen",  "strnlen", "strcpy", "stpcpy",
                                     "strcmp",  "strncmp", "strchr",  "strrchr", "wcslen", NULL};

// The beginnings of the C library's names that run a program's code.
static const char *const calling_back[] = {
    "qsort",      "bsearch",     "lfind",      "lsearch",     "tsearch",
    "tfind",      "tdelete",     "twalk",      "tdestroy",    "ftw",
    "nftw",       "fts",         "scandir",    "glob",        "argp_",
    "_obstack_",  "dl",          "fork",       "clone",       "pthread_once",
    "call_once",  "swapcontext", "setcontext", "__libc_",     "exit",
    "quick_exit", "err",         "verr",       "__cxa_final", "pthread_exit",
    "thrd_exit",  NULL};

// Parts of the C library's names that allocate, check for damage or send a signal.
static const char *const checking[] = {"alloc",  "free",  "align", "dup",      "fopen",
                                       "fclose", "raise", "kill",  "pthread_", NULL};

static const char *const new_and_delete[] = {"_Znw", "_Zna", "_Zdl", "_Zda", NULL};
static const char *const throwing[] = {
    "__cxa_throw", "__cxa_rethrow", "_Unwind_R", "__throw_", "rethrow_exception", "longjmp", NULL};

static bool is_any(cm_str name, const char *const *names) {
    while (*names && !cm_str_is(name, *names))
        names++;
    return *names != NULL;
}

uint16_t cm_import_reaches(cm_str name, bool is_of_c_library) {
    if (is_any(name, fatal))
        return CM_REACHES_FATAL;
    if (is_any(name, leaves))
        return CM_REACHES_LEAF;
    if (cm_str_holds_any(name, throwing))
        return CM_REACHES_THROW;
    if (!is_of_c_library)
        return cm_str_starts_any(name, new_and_delete) ? CM_REACHES_CHECK : CM_REACHES_IMPORT;
    if (cm_str_starts_any(name, calling_back))
        return CM_REACHES_CALLBACK;
    if (cm_str_ends(name, "_chk")) // It may be one of printf's kind, which need much stack.
        return CM_REACHES_CHECK | CM_REACHES_LIBC;
    return cm_str_holds_any(name, checking) ? CM_REACHES_CHECK : CM_REACHES_LIBC;
}
