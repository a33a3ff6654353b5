#include "report/text/format.h"

// Each is defined by its reader's file.
extern const cm_text_format cm_text_sanitizer;
extern const cm_text_format cm_text_gdb;
extern const cm_text_format cm_text_valgrind;
extern const cm_text_format cm_text_lldb;
extern const cm_text_format cm_text_coredumpctl;
extern const cm_text_format cm_text_llvm;
extern const cm_text_format cm_text_glog;
extern const cm_text_format cm_text_stackwalk;
extern const cm_text_format cm_text_glibc;
extern const cm_text_format cm_text_android;
extern const cm_text_format cm_text_apple;
extern const cm_text_format cm_text_sentry_stack;
extern const cm_text_format cm_text_kernel;
extern const cm_text_format cm_text_windbg;

// clang-format off
const cm_text_format *const cm_text_formats[] = {
    &cm_text_sanitizer,
    &cm_text_gdb,
    &cm_text_valgrind,
    &cm_text_lldb,
    &cm_text_coredumpctl,
    &cm_text_llvm,
    &cm_text_glog,
    &cm_text_stackwalk,
    &cm_text_glibc,
    &cm_text_android,
    &cm_text_apple,
    &cm_text_sentry_stack,
    &cm_text_kernel,
    &cm_text_windbg,
    NULL,
};
// clang-format on

_Static_assert(CM_COUNT(cm_text_formats) <= CM_MOST_TEXT_FORMATS, "a format is one bit of a mask");
