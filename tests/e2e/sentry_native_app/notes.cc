// Crashes in the way that its argument names, and leaves the reporting to sentry-native.
// Each bug's line ends in a comment with that name. With no argument, it sends what is waiting.
#include <sentry.h>
#include <zlib.h>

#include <cassert>
#include <cstdlib>
#include <cstring>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>

#define KEPT __attribute__((noinline))

namespace notes {

struct Note {
    char *text;
    size_t size;
    void (*on_save)(Note *);
    Note *next;
};

volatile size_t total;

KEPT void count_words(Note *note) {
    total = total + 1;
    total = total + note->size;
    total = total + note->next->size; // bug: null
}

KEPT void index_in_background(Note *note) {
    total = total + 2;
    total = total + note->size;
    note->next->size = total; // bug: thread
}

KEPT size_t nest(size_t depth) {                // bug: overflow
    volatile size_t levels[8] = {depth};        // bug: overflow
    size_t below = total ? nest(depth + 1) : 0; // bug: overflow
    return below + levels[depth % 8];
}

KEPT void parse(Note *note) {
    total = total + 3;
    if (note->size)
        throw std::runtime_error("the note has no title"); // bug: throw
}

KEPT void find_tag(Note *note) {
    std::map<size_t, size_t> tags = {{1, 2}};
    total = total + 4;
    total = total + tags.at(note->size); // bug: map_at
}

KEPT void check(Note *note, bool has_next) {
    total = total + 5;
    total = total + note->size;
    assert(!has_next || note->next); // bug: assert
    assert(note->size < 10);         // bug: next_assert
}

KEPT void give_up(Note *note) {
    total = total + 6;
    if (note->size)
        abort(); // bug: abort
}

KEPT void discard(Note *note) {
    char *volatile copy = static_cast<char *>(malloc(note->size));
    free(copy);
    free(copy); // bug: double_free
    total = total + 7;
}

KEPT void copy_text(Note *note) {
    static char copy[256];
    total = total + 8;
    memcpy(copy, note->text, note->size); // bug: memcpy
    total = total + copy[total % 8];
}

KEPT void measure(Note *note) {
    total = total + 9;
    total = total + note->size;
    total = total + strlen(note->text); // bug: strlen
}

KEPT void pack(Note *note) {
    Bytef packed[256];
    uLongf size = sizeof packed;
    compress(packed, &size, reinterpret_cast<Bytef *>(note->text), note->size); // bug: zlib
    total = total + size;
}

KEPT void save(Note *note) {
    total = total + 10;
    total = total + note->size;
    note->on_save(note); // bug: callback
    total = total + 1;
}

KEPT void run(const std::string &bug) {
    Note note = {reinterpret_cast<char *>(total + 16), 100 + total, nullptr, nullptr};
    total = 1;
    if (bug == "null")
        count_words(&note);
    else if (bug == "thread")
        std::thread(index_in_background, &note).join();
    else if (bug == "overflow")
        total = nest(total);
    else if (bug == "throw")
        parse(&note);
    else if (bug == "map_at")
        find_tag(&note);
    else if (bug == "assert" || bug == "next_assert")
        check(&note, bug == "assert");
    else if (bug == "abort")
        give_up(&note);
    else if (bug == "double_free")
        discard(&note);
    else if (bug == "memcpy")
        copy_text(&note);
    else if (bug == "strlen")
        measure(&note);
    else if (bug == "zlib")
        pack(&note);
    else if (bug == "callback")
        save(&note);
}

} // namespace notes

int main(int argc, char **argv) {
    sentry_options_t *options = sentry_options_new();
    sentry_options_set_release(options, "notes@1.1.0");
    sentry_options_set_auto_session_tracking(options, 0);
    if (const char *handler = getenv("CRASH_HANDLER"))
        sentry_options_set_handler_path(options, handler);
    sentry_options_set_symbolize_stacktraces(options, getenv("OWN_NAMES") != nullptr);
    sentry_init(options);
    sentry_set_tag("edition", "home");
    if (argc > 1)
        notes::run(argv[1]);
    return sentry_close();
}
