// Names that are put together at random from the parts that compilers print.
#include "signature/normalise.h"
#include "unit.h"

enum { NAMES = 30000 };

// Takes one of the choices, which '|' parts.
static void add_any(cm_buf *out, const char *choices) {
    cm_str rest = cm_str_of(choices), chosen = {0};
    for (uint64_t seen = 1; rest.size; seen++) {
        cm_str choice = cm_str_cut(&rest, "|");
        chosen = random_below(seen) ? chosen : choice;
    }
    cm_buf_add_str(out, chosen);
}

static void add_several(cm_buf *out, const char *choices) {
    for (uint64_t count = random_below(4); count--;)
        add_any(out, choices);
}

static void add_cpp(cm_buf *out) {
    add_any(out, "||||void |unsigned long const& |std::vector<int> |public: virtual int __cdecl |"
                 "non-virtual thunk to |char *__stdcall ");
    add_several(out,
                "ns::|View::|std::__1::|std::__cxx11::|(anonymous namespace)::|Map<K, V<(1>2)>>::|"
                "`anonymous namespace'::|Outer(int)::|Tag[abi:cxx11]::|run()::$_0::|"
                "run()::{lambda(int)#2}::|<lambda_1>::|'lambda'(int)::");
    add_any(out, "draw|Draw<int>|~View|operator()|operator<<|operator<|operator->|operator new[]|"
                 "operator bool|operator char const*|operator Box<int>|operator>>=|operator,|"
                 "operator\"\" _km|`scalar deleting destructor'|name[abi:v160006]");
    add_any(out, "|()|(int, char const*)|(void (*)(int)) const|(Box<int>&&) &&|(void) volatile");
    add_any(out, "||| [clone .cold]| [clone .isra.0] [clone .part.1]| (.llvm.123)");
}

static void add_c(cm_buf *out) {
    add_any(out, "||_|__|__GI_|__GI___");
    add_any(out, "free|Parse_Row|WinMain|memcpy_avx2|cold|part");
    add_several(out, ".cold|.isra.0|.constprop.1|.part.2|.llvm.123|.lto_priv.0");
    add_any(out, "||@GLIBC_2.2.5|@@V1|@16|@plt");
}

static void add_rust(cm_buf *out) {
    add_any(out,
            "app::|<app::Feed>::|<app::Feed<T> as core::ops::Drop>::|<&T as core::fmt::Debug>::|"
            "<[T]>::|core::ptr::<impl core::Fn<A> for &F>::|<alloc::Box<dyn Fn() -> u8> as A>::");
    add_any(out, "load|load::<u8>|drop_in_place<app::Feed>");
    add_several(out, "::{{closure}}|::{closure#1}|::inner|::{async_fn#0}");
    add_any(out, "|::h0123456789abcdef");
}

static void add_objective_c(cm_buf *out) {
    add_any(out, "|__24|___31");
    add_any(out, "-[View draw:In:]|+[Feed(Extra) load]");
    add_any(out, "|_block_invoke|_block_invoke_2|_block_invoke.12|.cold.1");
}

static void add_swift(cm_buf *out) {
    add_several(
        out,
        "closure #1 in |partial apply for |specialized |@objc |static |implicit closure #2 in ");
    add_any(out, "Feed.load(from:)|App.Feed.load<A>(from: A) -> ()|Feed.count.getter|Feed.init()");
}

static void add_go_or_java(cm_buf *out) {
    add_any(out, "main.|net/http.(*Server).|example.org/a.Map[...].|com.app.Feed.|com.app.Feed$1.");
    add_any(out, "Serve|run.func1|lambda$load$0|<init>|-$$Nest$mload");
}

TEST(normalising_twice_equals_normalising_once) {
    static void (*const languages[])(cm_buf *) = {
        add_cpp, add_cpp, add_cpp, add_c, add_rust, add_objective_c, add_swift, add_go_or_java};
    int wrong = 0;
    for (int round = 0; round < NAMES; round++) {
        CM_SCOPED(cm_buf) name = {0};
        CM_SCOPED(cm_buf) once = {0};
        CM_SCOPED(cm_buf) twice = {0};
        languages[random_below(CM_COUNT(languages))](&name);
        cm_normalise(cm_buf_str(&name), &once);
        cm_normalise(cm_buf_str(&once), &twice);
        assert_true(once.size);
        if (!cm_str_equal(cm_buf_str(&once), cm_buf_str(&twice)) && wrong++ < 40)
            print_error("%s gave %s, and then %s\n", cm_buf_cstr(&name), cm_buf_cstr(&once),
                        cm_buf_cstr(&twice));
    }
    assert_int_equal(wrong, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(normalising_twice_equals_normalising_once)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
