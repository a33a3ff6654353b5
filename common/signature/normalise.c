#include "signature/normalise.h"

#include "signature/brackets.h"
#include "signature/path.h"

enum { LONGEST_NAME = 512, RUST_HASH_DIGITS = 16, MOST_CLOSURES = 16 };

static cm_str drop_last(cm_str text, size_t size) { return cm_str_head(text, text.size - size); }

static size_t digits_at_end(cm_str text) {
    size_t count = 0;
    while (count < text.size && cm_is_digit(text.data[text.size - 1 - count]))
        count++;
    return count;
}

static bool chop(cm_str *text, const char *suffix) {
    bool found = text->size > strlen(suffix) && cm_str_ends(*text, suffix);
    *text = drop_last(*text, found ? strlen(suffix) : 0);
    return found;
}

static bool chop_any(cm_str *text, const char *const *suffixes) {
    while (*suffixes && !chop(text, *suffixes))
        suffixes++;
    return *suffixes != NULL;
}

static bool eat_any(cm_str *text, const char *const *prefixes) {
    while (*prefixes && !cm_str_eat(text, *prefixes))
        prefixes++;
    return *prefixes != NULL;
}

static bool chop_number(cm_str *text, const char *separator) {
    cm_str stem = drop_last(*text, digits_at_end(*text));
    if (stem.size == text->size || !chop(&stem, separator))
        return false;
    *text = stem;
    return true;
}

static cm_str without_clones(cm_str name) {
    static const char *const plain[] = {".cold", ".localalias", ".cfi", ".cfi_jt", ".abi0", NULL};
    static const char *const numbered[] = {".isra",   ".constprop",   ".part",
                                           ".llvm",   ".clone",       ".lto_priv",
                                           ".__uniq", ".specialized", NULL};
    for (;;) {
        if (chop_number(&name, "."))
            chop_any(&name, numbered);
        else if (!chop_any(&name, plain))
            return name;
    }
}

static cm_str without_rust_hash(cm_str name) {
    uint64_t hash;
    cm_str stem = drop_last(name, CM_MIN(name.size, RUST_HASH_DIGITS));
    return cm_str_to_hex(cm_str_skip(name, stem.size), &hash) && chop(&stem, "::h") ? stem : name;
}

// Symbol versions, and 32-bit Windows' "_name@12".
static cm_str without_decoration(cm_str name) {
    if (chop_number(&name, "@") && !cm_str_eat(&name, "_"))
        cm_str_eat(&name, "@");
    size_t at = cm_str_find(name, "@");
    if (at > 0 && at < name.size &&
        (cm_is_name_character(name.data[at - 1]) || name.data[at - 1] == ')'))
        name.size = at;
    if (name.size > 5 && cm_str_is_nocase(cm_str_head(name, 5), "__GI_"))
        name = cm_str_skip(name, 5);
    return name;
}

static bool is_selector(cm_str name) {
    return cm_str_starts(name, "-[") || cm_str_starts(name, "+[");
}

// A block's symbol is "__29-[Class method]_block_invoke_2" or "__function_block_invoke.7".
static cm_str without_block_numbers(cm_str name) {
    cm_str stem = name;
    if (chop_number(&stem, "_") && cm_str_ends(stem, "_block_invoke"))
        name = stem;
    stem = name;
    while (cm_str_eat(&stem, "_"))
        continue;
    while (stem.size && cm_is_digit(stem.data[0]))
        stem = cm_str_skip(stem, 1);
    return is_selector(stem) ? stem : name;
}

static void drop_java_lambda_numbers(cm_buf *out, size_t start) {
    static const char *const marks[] = {"lambda$", "$lambda", "$$Lambda", "SyntheticLambda", NULL};
    if (!cm_str_holds_any(cm_str_skip(cm_buf_str(out), start), marks))
        return;
    size_t kept = start;
    for (size_t i = start; i < out->size;) {
        cm_str so_far = {out->data + start, kept - start}, rest = cm_str_skip(cm_buf_str(out), i);
        bool is_number =
            cm_is_one_of(rest.data[0], "$-") && rest.size > 1 && cm_is_digit(rest.data[1]);
        // What follows these, up to the method's name, differs from run to run.
        if (cm_str_ends(so_far, "$$Lambda") || cm_str_ends(so_far, "SyntheticLambda")) {
            const char *method = memrchr(rest.data, '.', rest.size);
            i = method ? (size_t)(method - out->data) : out->size;
        } else if (is_number) {
            for (i++; i < out->size && cm_is_digit(out->data[i]);)
                i++;
            continue;
        }
        if (i < out->size)
            out->data[kept++] = out->data[i++];
    }
    out->size = kept;
}

static cm_str without_swift_prefixes(cm_str name) {
    static const char *const plain[] = {"specialized ",
                                        "merged ",
                                        "@objc ",
                                        "@nonobjc ",
                                        "static ",
                                        "partial apply for ",
                                        "partial apply forwarder for ",
                                        "partial apply ObjC forwarder for ",
                                        NULL};
    static const char *const detailed[] = {"generic specialization <",
                                           "generic pre-specialization <",
                                           "generic not re-abstracted specialization <",
                                           "function signature specialization <",
                                           "inlined generic function <",
                                           NULL};
    for (cm_str ahead;;) {
        ahead = name;
        if (eat_any(&ahead, detailed)) {
            name = cm_str_skip(name, name.size - ahead.size - 1);
            name = cm_str_skip(name, cm_group_size(name));
            cm_str_eat(&name, " of ");
        } else if (cm_str_starts(name, "(") &&
                   cm_str_holds(name, " resume partial function for ")) {
            name = cm_str_skip(name, cm_str_find(name, " for ") + strlen(" for "));
        } else if (!eat_any(&name, plain)) {
            return name;
        }
    }
}

static bool is_swift_thunk(cm_str name) {
    static const char *const prefixes[] = {"thunk for ",
                                           "reabstraction thunk ",
                                           "protocol witness for ",
                                           "vtable thunk for ",
                                           "dispatch thunk of ",
                                           "curry thunk of ",
                                           "outlined ",
                                           "key path getter for ",
                                           "key path setter for ",
                                           NULL};
    return cm_str_starts_any(name, prefixes);
}

// "closure #2 (Int) -> () in outer()" gives "closure in ", and leaves "outer()".
static bool take_swift_closure(cm_str *name, cm_buf *out) {
    if (!cm_str_holds(*name, " #"))
        return false;
    size_t number = cm_find_outside_groups(*name, " #"), in = cm_find_outside_groups(*name, " in ");
    if (number >= in || in == name->size)
        return false;
    cm_add_function_path(cm_str_head(*name, number), out);
    cm_buf_add(out, " in ");
    *name = without_swift_prefixes(cm_str_skip(*name, in + strlen(" in ")));
    return true;
}

static void add_name(cm_str name, cm_buf *out) {
    static const char *const noise_words[] = {
        "[thunk]:", "public:", "private:", "protected:", "virtual ", " ", NULL};
    name = without_swift_prefixes(name);
    if (is_swift_thunk(name)) {
        cm_buf_add(out, "{thunk}");
        return;
    }
    for (int i = 0; i < MOST_CLOSURES && take_swift_closure(&name, out); i++)
        continue;
    if (cm_str_holds(name, " : ")) // A Swift property's type.
        name.size = cm_find_outside_groups(name, " : ");
    name = without_block_numbers(without_rust_hash(without_clones(without_decoration(name))));
    if (is_selector(name)) {
        cm_buf_add_str(out, cm_str_head(name, cm_str_find(name, " (.")));
        return;
    }
    bool is_block = cm_str_eat(&name, "invocation function for block in ");
    while (eat_any(&name, noise_words))
        continue;
    size_t start = out->size;
    cm_add_function_path(name, out);
    out->size = start + without_rust_hash(cm_str_skip(cm_buf_str(out), start)).size;
    drop_java_lambda_numbers(out, start);
    cm_buf_add(out, is_block ? "_block_invoke" : "");
}

static void tidy(cm_buf *out, size_t start) {
    size_t kept = start;
    for (size_t i = start; i < out->size; i++) {
        if (!cm_is_space(out->data[i]))
            out->data[kept++] = cm_lower(out->data[i]);
        else if (kept > start && out->data[kept - 1] != ' ')
            out->data[kept++] = ' ';
    }
    cm_str name = cm_str_clip((cm_str){out->data + start, kept - start}, LONGEST_NAME);
    out->size = start + cm_str_trim(name).size;
}

void cm_normalise(cm_str function, cm_buf *out) {
    size_t start = out->size;
    cm_buf_room(out, 1);
    add_name(cm_str_trim(function), out);
    tidy(out, start);
    if (out->size == start) { // Better a strange name than none.
        cm_buf_add_str(out, function);
        tidy(out, start);
    }
}

cm_str cm_image_stem(cm_str name) {
    static const char *const extensions[] = {".so",     ".dll",   ".exe", ".dylib", ".sys",
                                             ".ko",     ".drv",   ".ocx", ".pyd",   ".node",
                                             ".bundle", ".debug", ".pdb"};
    chop(&name, " (deleted)");
    for (size_t before = 0; before != name.size;) {
        before = name.size;
        for (size_t i = 0; i < CM_COUNT(extensions); i++) {
            size_t size = strlen(extensions[i]);
            if (name.size > size &&
                cm_str_is_nocase(cm_str_skip(name, name.size - size), extensions[i]))
                name.size -= size;
        }
        // Apple gives versions as letters too: libobjc.A.dylib.
        if (name.size == before - strlen(".dylib") && name.size > 2 &&
            name.data[name.size - 2] == '.')
            name.size -= 2;
        if (!chop_number(&name, "."))
            chop_number(&name, "-");
    }
    return name;
}
