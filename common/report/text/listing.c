#include "report/text/listing.h"

#include "report/text/prefix.h"
#include "report/text/signs.h"

// After more lines that are no rows, a row with no number belongs to another stack.
enum { MOST_LINES_IN_A_GAP = 4 };

static bool has_row_sign(const cm_listing *listing) {
    uint32_t rows = cm_signs_of(listing->line).rows;
    for (size_t i = 0; rows; i++, rows >>= 1)
        if (rows & 1 && cm_text_formats[i] == listing->format)
            return true;
    return false;
}

bool cm_listing_next(cm_listing *listing) {
    do {
        if (cm_draft_is_past_limit(&listing->draft) ||
            !cm_take_line(&listing->rest, &listing->line))
            return false;
        listing->line = cm_line_without_prefix(listing->line, listing->prefix);
    } while (!listing->line.size);
    listing->unread_lines++;
    listing->row = (cm_row){0};
    listing->fit = has_row_sign(listing)
                       ? cm_find_row(listing->format, listing->line, &listing->row, &(size_t){0})
                       : listing->format->parse_row(listing->line, &listing->row);
    return true;
}

size_t cm_listing_add_thread(cm_listing *listing, cm_str id, cm_str name) {
    listing->next_number = 0;
    listing->is_in_stack = false;
    return cm_draft_add_thread(&listing->draft, id, name);
}

void cm_listing_expect_row(cm_listing *listing) {
    listing->is_in_stack = true;
    listing->unread_lines = 0;
}

void cm_listing_add_gap(cm_listing *listing) {
    cm_draft_frame *last = cm_draft_last_frame(&listing->draft);
    if (last)
        last->is_inline = false;
    cm_draft_add_frame(&listing->draft, (cm_draft_frame){.trust = CM_TRUST_NONE});
}

void cm_listing_add_row(cm_listing *listing) {
    const cm_row *row = &listing->row;
    bool has_rows = cm_draft_frame_count(&listing->draft) > 0;
    bool is_numbered = row->has_number && !listing->format->has_unnumbered_rows;
    bool has_unread = listing->is_in_stack && listing->unread_lines > 1 && !is_numbered;
    bool starts_anew = row->has_number
                           ? row->number < listing->next_number
                           : has_unread && listing->unread_lines > MOST_LINES_IN_A_GAP + 1;
    if (has_unread && !(row->has_number && starts_anew))
        cm_listing_add_gap(listing);
    if (starts_anew && has_rows)
        cm_listing_add_thread(listing, (cm_str){0}, (cm_str){0});
    if (row->has_number && row->number > listing->next_number && (!has_unread || starts_anew))
        cm_listing_add_gap(listing);
    if (listing->format->repeats_address_of_inlines)
        cm_draft_add_frame_or_holder(&listing->draft, row->frame);
    else
        cm_draft_add_frame(&listing->draft, row->frame);
    if (row->has_number)
        listing->next_number = row->number + 1;
    cm_listing_expect_row(listing);
}

void cm_listing_set_fault_address(cm_listing *listing, cm_str text) {
    cm_crash *crash = listing->draft.crash;
    if (cm_str_starts(text, "0x"))
        crash->has_fault_address |= cm_line_take_hex(&text, &crash->fault_address);
}

void cm_listing_set_signal(cm_listing *listing, cm_str text) {
    static const char *const names[] = {
        [3] = "SIGQUIT", "SIGILL",         "SIGTRAP",        "SIGABRT",      "SIGBUS",
        "SIGFPE",        [11] = "SIGSEGV", [15] = "SIGTERM", [31] = "SIGSYS"};
    uint64_t number;
    if (cm_str_to_decimal(cm_line_take_digits(&text), &number) && number < CM_COUNT(names) &&
        names[number])
        listing->draft.crash->reason = cm_str_of(names[number]);
}
