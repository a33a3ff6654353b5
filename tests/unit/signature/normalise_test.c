#include "signature/normalise.h"
#include "unit.h"

// Model-labelled, beside those in signature-vectors.jsonl.
static const struct {
    const char *function, *normalised;
} cases[] = {
    {"__GI___libc_free", "__libc_free"},
    {"memcpy@@GLIBC_2.14", "memcpy"},
    {"_WinMain@16", "winmain"},
    {"parse.part.2.cold", "parse"},
    {"step.llvm.1234567", "step"},
    {"Mixer::render(float*) (.cold.1)", "mixer::render"},
    {"char *__cdecl name_of(int)", "name_of"},
    {"unsigned long const& pick<unsigned long>(unsigned long const&)", "pick"},
    {"void (*handler_for<int>(int))(char)", "handler_for"},
    {"decltype (({parm#1}.begin)()) first<Vec>(Vec&)", "first"},
    {"std::enable_if<(3)<(4), void>::type fit<3>()", "fit"},
    {"std::enable_if<N < 4, void>::type fit<3>()", "fit"},
    {"void each<&(Key::operator>(Key const&) const)>()", "each"},
    {"non-virtual thunk to View::draw()", "view::draw"},
    {"Item::take() &&", "item::take"},
    {"std::__cxx11::basic_string<char>::append(char const*)", "std::basic_string::append"},
    {"std::__ndk1::mutex::lock()", "std::mutex::lock"},
    {"operator new[](unsigned long)", "operator new[]"},
    {"void * __cdecl operator new(unsigned __int64)", "operator new"},
    {"Ptr<int>::operator->() const", "ptr::operator->"},
    {"bool operator<<int>(Key<int>, Key<int>)", "operator<"},
    {"Name::operator char const *(void) const", "name::operator char const*"},
    {"Name::operator std::__cxx11::basic_string<char>() const", "name::operator std::basic_string"},
    {"operator_table(int)", "operator_table"},
    {"auto run()::{lambda(auto:1)#1}::operator()<int>(int) const", "run::{lambda}"},
    {"run()::'lambda0'(int)::operator()(int) const", "run::{lambda}"},
    {"run()::$_1::__invoke(void*)", "run::{lambda}"},
    {"run()::{lambda(void*)#1}::_FUN(void*)", "run::{lambda}"},
    {"run::__l2::<lambda_9f3c>::operator()", "run::{lambda}"},
    {"`void __cdecl A::run(int)'::`1'::<lambda_1>::operator()(void) const", "a::run::{lambda}"},
    {"Doc::save() const::{lambda()#1}::operator()() const::{lambda()#2}::operator()() const",
     "doc::save::{lambda}::{lambda}"},
    {"ns::Box<int>::{dtor}()", "ns::box::~box"},
    {"?A0x1b2c3d4e::helper(int)", "helper"},
    {"Doc::`scalar deleting destructor'", "doc::scalar deleting destructor"},
    {"<app::Store<T>>::get", "app::store::get"},
    {"<&mut app::Buf as core::fmt::Write>::write_str", "app::buf::write_str"},
    {"app[3f2a9c]::run::<u8>::{closure#0}", "app::run::{closure}"},
    {"core::slice::<impl [T]>::first", "core::slice::first"},
    {"example.com/app/store.(*Cache[go.shape.int]).Get", "example.com/app/store.(*cache).get"},
    {"main.run.func1", "main.run.func1"},
    {"com.app.Feed.lambda$load$3(Feed.java:12)", "com.app.feed.lambda$load"},
    {"com.app.Feed$$ExternalSyntheticLambda7.run", "com.app.feed$$externalsyntheticlambda.run"},
    {"com.app.Feed.<init>", "com.app.feed.<init>"},
    {"+[Feed(Cache)   itemAt:in:]", "+[feed(cache) itemat:in:]"},
    {"__flush_block_invoke.12", "__flush_block_invoke"},
    {"specialized Feed.load(from:)", "feed.load"},
    {"@objc Feed.viewDidLoad()", "feed.viewdidload"},
    {"partial apply for closure #2 in Feed.load(from:)", "closure in feed.load"},
    {"generic specialization <Swift.Int> of App.Feed.load<A>(from: A) -> ()", "app.feed.load"},
    {"thunk for @escaping @callee_guaranteed () -> ()", "{thunk}"},
    {"App.Feed.count.getter : Swift.Int", "app.feed.count.getter"},
};

TEST(every_compilers_spelling_normalises_and_stays_so) {
    int wrong = 0;
    for (size_t i = 0; i < CM_COUNT(cases); i++) {
        CM_SCOPED(cm_buf) once = {0};
        CM_SCOPED(cm_buf) twice = {0};
        cm_normalise(cm_str_of(cases[i].function), &once);
        cm_normalise(cm_buf_str(&once), &twice);
        if (strcmp(cm_buf_cstr(&once), cases[i].normalised) != 0 ||
            strcmp(cm_buf_cstr(&twice), once.data) != 0) {
            print_error("%s gave %s, and then %s\n", cases[i].function, once.data,
                        cm_buf_cstr(&twice));
            wrong++;
        }
    }
    assert_int_equal(wrong, 0);
}

TEST(scrambled_names_still_get_a_name) {
    for (int round = 0; round < 200000; round++) {
        CM_SCOPED(cm_buf) name = {0};
        CM_SCOPED(cm_buf) out = {0};
        for (int part = 0; part < 3; part++) {
            cm_str whole = cm_str_of(cases[random_below(CM_COUNT(cases))].function);
            cm_buf_add_str(&name, cm_str_head(cm_str_skip(whole, random_below(whole.size)),
                                              1 + random_below(20)));
        }
        char *tight = memcpy(cm_alloc(name.size, 1), cm_buf_cstr(&name), name.size);
        cm_normalise((cm_str){tight, name.size}, &out);
        free(tight);
        assert_true(out.size || !cm_str_trim(cm_buf_str(&name)).size);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_compilers_spelling_normalises_and_stays_so),
        cmocka_unit_test(scrambled_names_still_get_a_name)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
