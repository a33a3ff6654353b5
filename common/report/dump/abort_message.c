#include "report/dump/abort_message.h"

#include "base/cursor.h"
#include "base/memory.h"

enum { PAGE_SIZE = 4096, LONGEST_TEXT = 64 * 1024, SEARCHED_PAGES = 64, SEARCHED_STACK = 4096 };

static uint64_t word_at(const cm_dump *dump, uint64_t address) {
    cm_cursor in = cm_cursor_over(cm_dump_memory(dump, address));
    return cm_cursor_u64(&in);
}

static cm_str text_of(cm_str bytes) {
    cm_cursor in = cm_cursor_over(cm_str_head(bytes, LONGEST_TEXT));
    cm_str text = cm_cursor_cstr(&in);
    return in.failed ? (cm_str){0} : text;
}

// For a failed assert or a damaged heap, glibc maps pages that hold their size, and then its line.
// The kernel merges them with any neighbours, and puts new pages below old ones.
static cm_abort_message find_in_glibc(const cm_dump *dump) {
    for (const cm_region *each = dump->regions; each < dump->regions + dump->region_count; each++) {
        uint64_t end = CM_MIN(each->span.size, (uint64_t)SEARCHED_PAGES * PAGE_SIZE);
        for (uint64_t at = 0; at < end; at += PAGE_SIZE) {
            cm_cursor in = cm_cursor_over((cm_str){each->bytes + at, each->span.size - at});
            uint32_t size = cm_cursor_u32(&in);
            if (!size || size % PAGE_SIZE || size > CM_MIN(LONGEST_TEXT, each->span.size - at))
                continue;
            cm_str text = text_of(cm_str_head(in.rest, PAGE_SIZE - sizeof size));
            if (cm_str_ends(text, "\n") && cm_str_holds(text, " "))
                return (cm_abort_message){cm_str_trim(text), {{each->span.start + at, size}}};
        }
    }
    return (cm_abort_message){0};
}

// In the 64-bit Itanium ABI, a thrown object follows its unwinding header. The standard exceptions
// have a table pointer and then their text, which has its length three words before it. Freeing
// overwrites that length, so an exception that was handled earlier does not pass.
static cm_abort_message read_exception(const cm_dump *dump, uint64_t header) {
    enum { TO_TEXT = 32 + 8, FROM_LENGTH = 3 * 8 };
    cm_str class = cm_str_head(cm_dump_memory(dump, header), 8);
    if (!cm_str_equal(class, (cm_str){"\0++CCUNG", 8}) &&
        !cm_str_equal(class, (cm_str){"\0++CGNLC", 8}))
        return (cm_abort_message){0};
    uint64_t address = word_at(dump, header + TO_TEXT);
    cm_str text = text_of(cm_dump_memory(dump, address));
    if (word_at(dump, address - FROM_LENGTH) != text.size)
        return (cm_abort_message){0};
    return (cm_abort_message){
        text, {{header, TO_TEXT + 8}, {address - FROM_LENGTH, FROM_LENGTH + text.size + 1}}};
}

// The frames of the throw have saved a pointer to the header, or to the object.
static cm_abort_message find_exception(const cm_dump *dump, uint64_t sp) {
    enum { HEADER_SIZE = 32 };
    cm_abort_message found = {0};
    cm_cursor in = cm_cursor_over(cm_str_head(cm_dump_memory(dump, sp), SEARCHED_STACK));
    while (in.rest.size >= 8 && !found.text.size) {
        uint64_t word = cm_cursor_u64(&in);
        found = read_exception(dump, word);
        if (!found.text.size)
            found = read_exception(dump, word - HEADER_SIZE);
    }
    return found;
}

cm_abort_message cm_abort_message_find(const cm_dump *dump, uint64_t sp) {
    cm_abort_message found = find_in_glibc(dump);
    return found.text.size || cm_cpu_of(dump->arch)->word != 8 ? found : find_exception(dump, sp);
}
