// Stacks are written innermost first, with ';' between frames. A frame is `[IMAGE!]FUNCTION`, and
// then perhaps `@FILE:LINE/FIRST_LINE`. A number in place of the function is an unresolved address.
#include "signature/signature.h"
#include "signature/unresolved.h"
#include "unit.h"

typedef struct {
    const char *stack, *reason, *rules, *arch, *release;
    uint64_t fault_address;
    bool has_no_ids;
} report;

static uint32_t take_number(cm_str *rest, const char *separator) {
    uint64_t number = 0;
    cm_str_to_decimal(cm_str_cut(rest, separator), &number);
    return (uint32_t)number;
}

static int32_t image_of(cm_crash *crash, cm_str path, bool has_id) {
    static cm_symbols missing = {.state = CM_SYMBOLS_MISSING};
    size_t at = 0;
    while (at < crash->image_count && !cm_str_equal(crash->images[at].path, path))
        at++;
    crash->image_count += at == crash->image_count;
    crash->images[at] = (cm_image){path, cm_str_base_name(path), cm_str_of(has_id ? "a1" : ""),
                                   .symbols = &missing};
    return (int32_t)at;
}

static void add_frame(cm_crash *crash, cm_str text, bool has_ids, cm_arena *arena) {
    cm_thread *thread = crash->threads;
    cm_frame *frame = &thread->frames[thread->frame_count];
    cm_str image = cm_str_holds(text, "!") ? cm_str_cut(&text, "!") : cm_str_of("app");
    frame->image = image.size ? image_of(crash, image, has_ids) : CM_NO_IMAGE;
    frame->has_address = cm_str_starts(text, "0x") && cm_str_to_hex(text, &frame->address);
    cm_location *location = CM_ARENA_NEW(arena, cm_location, 1);
    location->function = cm_str_cut(&text, "@");
    location->has_no_parameters = cm_str_ends(location->function, "(void)");
    location->file = cm_str_cut(&text, ":");
    location->line = take_number(&text, "/");
    location->function_line = take_number(&text, "/") & INT32_MAX;
    thread->chains[thread->frame_count++] =
        (cm_inline_chain){location, .depth = !frame->has_address};
}

static cm_verdict sign(report given) {
    enum { MOST = 128 };
    static cm_arena arena; // Verdicts borrow from it.
    cm_thread thread = {.frames = CM_ARENA_NEW(&arena, cm_frame, MOST),
                        .chains = CM_ARENA_NEW(&arena, cm_inline_chain, MOST)};
    cm_crash crash = {.origin.release = cm_str_of(given.release),
                      .arch = cm_str_of(given.arch),
                      .reason = cm_str_of(given.reason ? given.reason : "SIGSEGV"),
                      .has_fault_address = given.fault_address != 0,
                      .fault_address = given.fault_address,
                      .images = CM_ARENA_NEW(&arena, cm_image, MOST),
                      .threads = &thread,
                      .thread_count = 1};
    for (cm_str rest = cm_str_of(given.stack); rest.size;)
        add_frame(&crash, cm_str_trim(cm_str_cut(&rest, ";")), !given.has_no_ids, &arena);
    cm_error err;
    CM_AUTO(cm_rules) rules = cm_rules_create(NULL, 0, &err);
    assert_true(cm_rules_add(rules, cm_str_of(given.rules ? given.rules : "#"), "rules", &err));
    CM_AUTO(cm_signer) signer = cm_signer_create();
    const cm_project_rules *own = cm_rules_for_project(rules, (cm_str){0});
    cm_signer_set_owners(signer, own, &crash);
    cm_verdict verdict = cm_sign(signer, own, &crash, &arena);
    if (verdict.failure)
        cm_verdict_set_unresolved_id(&verdict, &crash);
    return verdict;
}

#define BELOW "; load@a.c:250/200; run@a.c:350/300; main@a.c:450/400"
#define ABORT .reason = "SIGABRT"
#define X64 .arch = "x86_64"

TEST(the_culprit_is_the_frame_to_open_first) {
    static const struct {
        const char *about, *culprit; // NULL for a failure.
        report report;
    } cases[] = {
        {"a fault deep in a function",
         "Grid::set(int)",
         {.stack = "Grid::set(int)@a.c:30/10" BELOW}},
        {"an argument's first use", "load", {.stack = "size@a.c:12/10" BELOW}},
        {"a function with no arguments", "tick(void)", {.stack = "tick(void)@a.c:11/10" BELOW}},
        {"a first use under main", "size", {.stack = "size@a.c:11/10; main@a.c:450/400"}},
        {"blame passes once", "wrap", {.stack = "size@a.c:11/10; wrap@a.c:21/20" BELOW}},
        {"an accessor of an interface",
         "load",
         {.stack = "slot@api.c:11/10; get@api.c:22/20" BELOW}},
        {"an assert in the first line", "put", {"libc.so.6!0x1; put@a.c:11/10" BELOW, ABORT}},
        {"a bad pointer for libc", "width", {.stack = "libc.so.6!0x1; width@a.c:11/10" BELOW}},
        {"libc under main", "main", {.stack = "libc.so.6!0x1; main@a.c:450/400"}},
        {"a short function in a header", "load", {.stack = "Row::at@row.hpp:18/10" BELOW}},
        {"a long function in a header", "Row::sort", {.stack = "Row::sort@row.hpp:40/10" BELOW}},
        {"the C++ library", "load", {"__cxa_throw; std::map<int, int>::at(int)" BELOW, ABORT}},
        {"Rust's library",
         "load",
         {.stack =
              "<usize as core::slice::index::SliceIndex<[T]>>::index@/rustc/1/index.rs:9" BELOW}},
        {"a Rust trait of ours",
         "<usize as app::Key>::hash",
         {.stack = "<usize as app::Key>::hash@src/key.rs:30/10" BELOW}},
        {"a Rust type of ours",
         "<app::Feed as core::ops::Drop>::drop",
         {.stack = "<app::Feed as core::ops::Drop>::drop" BELOW}},
        {"a C++ namespace called core",
         "core::hash::mix(int)",
         {.stack = "core::hash::mix(int)" BELOW}},
        {"a fatal helper", "load", {"abort; log_fatal@a.c:30/10; die@a.c:60/40" BELOW, ABORT}},
        {"a fault in a fatal helper", "log_fatal", {.stack = "log_fatal@a.c:30/10" BELOW}},
        {"a helper rule", "load", {"Pool::take@a.c:30/10" BELOW, .rules = "helper Pool::*"}},
        {"a keep rule", "size", {"size@a.c:12/10" BELOW, .rules = "keep size"}},
        {"no blame across a gap", "d", {"a; b; c; d; libx.so!0x1" BELOW, .rules = "helper ?"}},
        {"a cycle", "even", {"leaf; odd; even; odd; even; odd", .reason = "stack overflow"}},
        {"a null call", "fire", {.stack = "!0x0; fire@a.c:11/10" BELOW}},
        {"a wild call", "load", {"!0x41414141" BELOW, .fault_address = 0x41414141}},
        {"generated code", NULL, {"!0x7f0000001000" BELOW, .fault_address = 8}},
        {"a distribution's library", "load", {.stack = "/usr/lib64/libfoo.so.1!0x10" BELOW}},
        {"our library among them", "parse", {.stack = "/usr/lib64/libfoo.so.1!parse" BELOW}},
        {"zlib with symbols", "load", {.stack = "/usr/lib64/libz.so.1!crc32_z@z.c:40/10" BELOW}},
        {"our folder in /usr/lib", NULL, {.stack = "/usr/lib/viewer/libfoo.so!0x10" BELOW}},
        {"a driver", "load", {.stack = "nvoglv64.dll!0x10" BELOW}},
        {"a terminate handler",
         "load",
         {"abort; report; std::terminate(); __cxa_throw" BELOW, ABORT}},
        {"one without libstdc++'s symbols",
         "load",
         {"report; libstdc++.so.6!0x11; libstdc++.so.6!0x21; libstdc++.so.6!0x31" BELOW, ABORT}},
        {"a panic hook", "load", {"app::hook; std::panicking::panic_with_hook" BELOW, ABORT}},
        {"glibc's trampoline", "load", {"report; libc.so.6!0x3c050" BELOW, X64}},
        {"the kernel's trampoline", "load", {.stack = "report; linux-vdso.so.1!0x7dc" BELOW}},
        {"a handler by its name", "load", {.stack = "on_signal; ld-musl-x86_64.so.1!0x1" BELOW}},
        {"a callback", "compare", {"compare; libc.so.6!0x3fbe4; libc.so.6!0x3ffc6" BELOW, X64}},
        {"an aligned one", "compare", {"compare; libc.so.6!0x3fbe0; libc.so.6!0x3ffc6" BELOW, X64}},
        {"an aligned call of main", "main", {"main; libc.so.6!0x27240; _start", X64}},
    };
    for (size_t i = 0; i < CM_COUNT(cases); i++) {
        cm_str found = sign(cases[i].report).culprit.location.function;
        if (!cm_str_is(found, cases[i].culprit))
            fail_msg("%s: blames '%.*s'", cases[i].about, CM_STR_ARG(found));
    }
}

typedef struct {
    const char *about;
    bool are_one;
    report first, second;
} pair;

static void check_pairs(const pair *cases, size_t count, bool are_failures) {
    for (const pair *each = cases; each < cases + count; each++) {
        cm_verdict a = sign(each->first), b = sign(each->second);
        const char *first = are_failures ? a.unresolved_id : a.family_id;
        const char *second = are_failures ? b.unresolved_id : b.family_id;
        if (!*first || !*second || (strcmp(first, second) == 0) != each->are_one)
            fail_msg("%s: '%s' and '%s'", each->about, first, second);
    }
}

TEST(a_family_is_one_bug) {
    static const pair cases[] = {
        {"another path", true, {.stack = "f@a.c:30/10" BELOW}, {.stack = "f@a.c:30/10; g; main"}},
        {"an edit above", true, {.stack = "f@a.c:30/10" BELOW}, {.stack = "f@a.c:37/17" BELOW}},
        {"two places", false, {.stack = "f@a.c:30/10" BELOW}, {.stack = "f@a.c:31/10" BELOW}},
        {"two asserts", false, {"f@a.c:11/10" BELOW, ABORT}, {"f@a.c:12/10" BELOW, ABORT}},
        {"two asserts in a text",
         false,
         {.stack = "abort; f@a.c:11" BELOW},
         {.stack = "abort; f@a.c:12" BELOW}},
        {"two misuses of a helper",
         false,
         {.stack = "size@a.c:11/10; f@a.c:40/20; main"},
         {.stack = "size@a.c:11/10; g@a.c:90/70; main"}},
        {"two closures",
         false,
         {"f::{{closure}}@a.rs:12/12; f@a.rs:12/10; main", ABORT},
         {"f::{{closure}}@a.rs:14/14; f@a.rs:14/10; main", ABORT}},
        {"a closure that moved",
         true,
         {"f::{{closure}}@a.rs:12/12; f@a.rs:12/10; main", ABORT},
         {"f::{{closure}}@a.rs:22/22; f@a.rs:22/20; main", ABORT}},
        {"Go's text and its dump",
         true,
         {"main.f@a.go:12; main.main; runtime.main", ABORT},
         {"main.f@a.go:12/10; main.main; runtime.main", ABORT}},
        {"where the stack ran out",
         true,
         {"b@a.c:21/20; a@a.c:15/1; b; a; b", .reason = "stack overflow"},
         {"leaf; a@a.c:2/1; b; a; b", .reason = "stack overflow"}},
        {"what may be a handler",
         false,
         {.stack = "report; libc.so.6!0x1; f; main"},
         {.stack = "report; libc.so.6!0x1; g; main"}},
        {"libc's symbols",
         true,
         {"report; libc.so.6!0x3c050; libc.so.6!0x150000; f@a.c:14/10; main", X64},
         {"libc.so.6!strlen; f@a.c:14/10; main", X64}},
        {"a handler that aborts",
         true,
         {"abort; on_signal; linux-vdso.so.1!0x7dc; f@a.c:14/10; main", ABORT},
         {.stack = "f@a.c:14; main"}},
        {"Go's fault",
         true,
         {"runtime.gopanic; runtime.sigpanic; main.f@a.go:14/10; main.main", ABORT},
         {.stack = "main.f@a.go:14; main.main"}},
        {"family-depth",
         false,
         {"f; g; main", .rules = "family-depth 2"},
         {"f; h; main", .rules = "family-depth 2"}},
    };
    check_pairs(cases, CM_COUNT(cases), false);
}

#define CYCLE4 "0x20; 0x30; 0x20; 0x30; "
#define CYCLE32 CYCLE4 CYCLE4 CYCLE4 CYCLE4 CYCLE4 CYCLE4 CYCLE4 CYCLE4

TEST(an_unresolved_id_is_one_place_of_one_build) {
    static const pair cases[] = {
        {"another path", true, {.stack = "0x10; 0x20"}, {.stack = "0x10; 0x30"}},
        {"another place", false, {.stack = "0x10; 0x20"}, {.stack = "0x14; 0x20"}},
        {"another libc", true, {.stack = "libc.so.6!0x1; 0x10"}, {.stack = "libc.so.6!0x2; 0x10"}},
        {"a fatal helper's callers", false, {"0x10; 0x20", ABORT}, {"0x10; 0x30", ABORT}},
        {"one id in two releases", true, {"0x10", .release = "1"}, {"0x10", .release = "2"}},
        {"no id in two releases",
         false,
         {"0x10", .release = "1", .has_no_ids = true},
         {"0x10", .release = "2", .has_no_ids = true}},
        {"under a handler",
         false,
         {"0x10; libc.so.6!0x3c050; 0x20; 0x90", X64},
         {"0x10; libc.so.6!0x3c050; 0x30; 0x90", X64}},
        {"where the stack ran out",
         true,
         {CYCLE32 CYCLE32, .reason = "stack overflow"},
         {"0x44; " CYCLE32 CYCLE32, .reason = "stack overflow"}},
        {"a driver's own thread",
         false,
         {.stack = "nvoglv64.dll!0x10"},
         {.stack = "nvoglv64.dll!0x20"}},
    };
    check_pairs(cases, CM_COUNT(cases), true);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_culprit_is_the_frame_to_open_first),
        cmocka_unit_test(a_family_is_one_bug),
        cmocka_unit_test(an_unresolved_id_is_one_place_of_one_build),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
