#include "signature/rust_library.h"

#include "signature/brackets.h"

static bool is_library_path(cm_str path) {
    static const char *const crates[] = {"core::", "alloc::", "std::", "hashbrown::", NULL};
    return cm_str_starts_any(path, crates);
}

// C++ has namespaces of those names too. With no file to go by, only these are sure to be Rust's.
static bool is_library_module(cm_str path) {
    static const char *const modules[] = {"alloc::borrow::",
                                          "alloc::boxed::",
                                          "alloc::collections::",
                                          "alloc::fmt::",
                                          "alloc::raw_vec::",
                                          "alloc::rc::",
                                          "alloc::slice::",
                                          "alloc::str::",
                                          "alloc::string::",
                                          "alloc::sync::",
                                          "alloc::vec::",
                                          "core::array::",
                                          "core::cell::",
                                          "core::char::",
                                          "core::clone::",
                                          "core::cmp::",
                                          "core::convert::",
                                          "core::fmt::",
                                          "core::future::",
                                          "core::hash::",
                                          "core::hint::",
                                          "core::intrinsics::",
                                          "core::iter::",
                                          "core::mem::",
                                          "core::num::",
                                          "core::ops::",
                                          "core::option::",
                                          "core::ptr::",
                                          "core::result::",
                                          "core::slice::",
                                          "core::str::",
                                          "core::sync::",
                                          "core::time::",
                                          "hashbrown::",
                                          "std::collections::",
                                          "std::env::",
                                          "std::fs::",
                                          "std::hash::random::",
                                          "std::io::",
                                          "std::sync::",
                                          "std::sys",
                                          "std::thread::local::",
                                          "std::time::",
                                          NULL};
    return cm_str_starts_any(path, modules) && !cm_str_starts(path, "std::system");
}

// A type with no path of its own is a primitive or a parameter, and belongs to no one.
static bool is_library_type(cm_str type, bool (*is_library)(cm_str)) {
    while (cm_str_eat(&type, "&") || cm_str_eat(&type, "*const ") || cm_str_eat(&type, "*") ||
           cm_str_eat(&type, "mut ") || cm_str_eat(&type, "dyn "))
        continue;
    return is_library(type) || cm_find_outside_groups(type, "::") == type.size;
}

// In `<Type as Trait>::method`, both must be the library's.
static bool is_library_name(cm_str name, bool (*is_library)(cm_str)) {
    if (!cm_str_starts(name, "<"))
        return is_library(name);
    size_t size = cm_group_size(name);
    cm_str inside = cm_str_slice(name, 1, size - 2);
    size_t split = cm_find_outside_groups(inside, " as ");
    cm_str trait = cm_str_skip(inside, split + strlen(" as "));
    return cm_str_starts(cm_str_skip(name, size), "::") &&
           is_library_type(cm_str_head(inside, split), is_library) &&
           (!trait.size || is_library(trait));
}

bool cm_is_rust_library(const cm_location *location, bool is_inline) {
    static const char *const folders[] = {"/rustc/", "/rust/deps/", "/usr/src/rustc-", NULL};
    cm_str name = location->function, file = location->file;
    if (!file.size)
        return is_library_name(name, is_library_module) && !cm_str_ends(name, ")") &&
               !cm_str_ends(name, " const");
    if (!cm_str_ends(file, ".rs"))
        return false;
    // Where inlined calls are not recorded, the program's function may show the library's file.
    return is_library_name(name, is_library_path) ||
           (is_inline && cm_str_starts_any(file, folders));
}
