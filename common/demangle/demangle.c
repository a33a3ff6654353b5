#include "demangle/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

#include "demangle/shims.h"
#include "demangle/swift.h"

// The demanglers recurse as deep as a name is long, and back references let a short name expand
// without bound.
enum { LONGEST_NAME = 16 * 1024, LONGEST_FOR_LLVM = 4096, LONGEST_RESULT = 256 * 1024 };

typedef struct {
    cm_buf *out;
    size_t start;
    bool too_long;
    jmp_buf give_up;
} collector;

typedef int libiberty_demangler(const char *, int, demangle_callbackref, void *);

static void collect(const char *text, size_t size, void *context) {
    collector *into = context;
    cm_buf_add_bytes(into->out, text, size);
    if (into->out->size - into->start > LONGEST_RESULT) {
        into->too_long = true;
        longjmp(into->give_up, 1);
    }
}

static bool try_libiberty(libiberty_demangler *demangler, const char *name, int options,
                          collector *into) {
    if (setjmp(into->give_up) == 0) { // NOLINT(cert-err52-cpp): the callback has no other way out.
        if (demangler(name, options, collect, into))
            return true;
    }
    into->out->size = into->start;
    return false;
}

static bool take_result(char *text, cm_buf *out) {
    if (!text)
        return false;
    cm_buf_add(out, text);
    free(text);
    return true;
}

static bool is_itanium(cm_str name) {
    return cm_str_starts(name, "_Z") || cm_str_starts(name, "___Z");
}

static bool is_rust_v0(cm_str name) {
    return cm_str_eat(&name, "_R") && name.size > 2 && cm_is_one_of(name.data[0], "NICMXY");
}

// Mach-O puts one more underscore before every symbol.
static cm_str without_extra_underscore(cm_str name) {
    bool extra =
        cm_str_starts(name, "__Z") || cm_str_starts(name, "____Z") || cm_str_starts(name, "__R");
    return cm_str_skip(name, extra);
}

bool cm_is_mangled(cm_str name) {
    name = without_extra_underscore(name);
    return is_itanium(name) || is_rust_v0(name) || cm_is_swift_name(name) ||
           (name.size > 2 && name.data[0] == '?');
}

// Rust's older scheme is Itanium's with a hash as the last part.
static bool may_be_rust(cm_str name) {
    return is_rust_v0(name) || (cm_str_starts(name, "_ZN") && cm_str_holds(name, "17h"));
}

static bool expand(cm_str name, cm_buf *out) {
    char copy[LONGEST_NAME + 1];
    if (name.data[0] != '?') // A symbol's version is no part of its mangling.
        name.size = cm_str_find(name, "@");
    memcpy(copy, name.data, name.size);
    copy[name.size] = '\0';
    if (name.data[0] == '?')
        return name.size <= LONGEST_FOR_LLVM && take_result(cm_llvm_demangle_msvc(copy), out);

    if (cm_is_swift_name(name))
        return name.size <= LONGEST_FOR_LLVM && take_result(cm_swift_demangle(copy), out);

    collector into = {.out = out, .start = out->size};
    if (may_be_rust(name) && try_libiberty(rust_demangle_callback, copy, 0, &into))
        return true;
    if (!is_itanium(name) || into.too_long)
        return false;
    // Without the last option, libiberty refuses every name over 1,024 bytes.
    int options = DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT;
    if (try_libiberty(cplus_demangle_v3_callback, copy, options, &into))
        return true;
    // LLVM knows what newer versions of clang write, such as C++20 constraints.
    return !into.too_long && name.size <= LONGEST_FOR_LLVM &&
           take_result(cm_llvm_demangle_itanium(copy), out);
}

bool cm_demangle(cm_str name, cm_buf *out) {
    if (name.size <= LONGEST_NAME && cm_is_mangled(name) &&
        expand(without_extra_underscore(name), out))
        return true;
    cm_buf_add_str(out, name);
    return false;
}
