#include "report/text/find.h"

#include "report/text/prefix.h"
#include "report/text/signs.h"

enum {
    HEADING_SCORE = 1 << 20, // More than the rows of a report.
    ROWS_THAT_SETTLE = 1000, // After so many, no more are parsed to tell the format.
    ROWS_FOR_PREFIX = 3,     // The first may follow a prompt or a label, which is no log's prefix.
    SEQUEL_BYTES = 256,
    OBSERVER_BYTES = 16 * 1024,
    SCORE_OF_A_FULL_STACK = 3 * CM_ROW_SURE,
};

// What speaks for one format in a passage.
typedef struct {
    size_t rows, score; // Of the rows: the sum of their fits.
    cm_str opening, prefix;
    bool has_title;
    const char *end; // Of its last row or title.
} evidence;

// The text from one line that may open a report to the next.
typedef struct {
    cm_str text;
    evidence of[CM_MOST_TEXT_FORMATS];
    int best; // An index into the formats, or -1.
    cm_dead_process process;
    bool is_in_message; // It is the header of an abort's report, whose message may be another's.
} passage;

typedef CM_VEC(cm_found_report) report_list;

static size_t score_of(const evidence *each) {
    bool has_heading = each->opening.size || each->has_title;
    if (each->score < CM_ROW_SURE)
        return each->has_title;
    return each->score + (has_heading ? HEADING_SCORE : 0);
}

static void weigh(passage *in, int format) {
    size_t score = score_of(&in->of[format]), best = in->best < 0 ? 0 : score_of(&in->of[in->best]);
    if (score > best || (score && score == best && format < in->best))
        in->best = format;
}

static int take_format(uint32_t *mask) {
    int format = __builtin_ctz(*mask);
    *mask &= *mask - 1;
    return format;
}

// Returns the formats that the line surely is a row of.
static uint32_t note_rows(passage *in, cm_str line, uint32_t mask) {
    uint32_t sure = 0;
    while (mask) {
        int format = take_format(&mask);
        evidence *each = &in->of[format];
        size_t column;
        cm_row_fit fit = cm_find_row(cm_text_formats[format], line, &(cm_row){0}, &column);
        if (!fit)
            continue;
        if (fit == CM_ROW_SURE && each->rows++ < ROWS_FOR_PREFIX)
            each->prefix = cm_str_trim(cm_str_head(line, column));
        each->score += fit;
        each->end = line.data + line.size;
        sure |= (uint32_t)(fit == CM_ROW_SURE) << format;
        weigh(in, format);
    }
    return sure;
}

static cm_signs true_headings(cm_signs signs, cm_str line) {
    for (uint32_t mask = signs.openings | signs.titles; mask;) {
        int format = take_format(&mask);
        if (cm_text_formats[format]->is_heading && !cm_text_formats[format]->is_heading(line)) {
            signs.openings &= ~(1U << format);
            signs.titles &= ~(1U << format);
        }
    }
    return signs;
}

static bool may_open_another(const passage *in, cm_signs signs) {
    return in->best >= 0 && signs.openings &&
           (in->of[in->best].score >= CM_ROW_SURE || signs.openings & signs.titles);
}

static void note_headings(passage *in, cm_signs signs, cm_str line) {
    for (uint32_t mask = signs.openings | signs.titles; mask;) {
        int format = take_format(&mask);
        evidence *each = &in->of[format];
        if (signs.openings >> format & 1 && !each->rows)
            each->opening = cm_str_or(each->opening, line);
        if (signs.titles >> format & 1) {
            each->has_title = true;
            each->end = line.data + line.size;
        }
        weigh(in, format);
    }
}

static void take_passage(cm_str *rest, passage *out) {
    *out = (passage){.text = *rest, .best = -1};
    for (cm_str line, after = *rest; cm_take_line(&after, &line); *rest = after) {
        cm_signs signs = cm_signs_of(line);
        evidence *best = out->best < 0 ? NULL : &out->of[out->best];
        if (best && best->rows >= ROWS_THAT_SETTLE && !(signs.openings | signs.titles)) {
            best->end = signs.rows >> out->best & 1 ? line.data : best->end;
            continue;
        }
        if (note_rows(out, line, signs.rows)) // A function's name may read like a heading.
            continue;
        signs = true_headings(signs, line);
        if (may_open_another(out, signs)) {
            out->text.size -= rest->size;
            return;
        }
        note_headings(out, signs, line);
    }
    rest->size = 0;
}

static void note_process(passage *in) {
    if (in->best < 0 || !cm_text_formats[in->best]->dead_process)
        return;
    in->process = cm_text_formats[in->best]->dead_process(in->text);
    in->is_in_message = in->process.has_aborted && !in->of[in->best].score;
}

static size_t count_lines(cm_str text) {
    size_t count = 0;
    while (cm_str_next_line(&text, &(cm_str){0}))
        count++;
    return count;
}

// The same tool goes on, or another has watched the same crash, or the opening was none.
static bool belongs_to(const passage *report, const passage *next) {
    if (next->best < 0 || !next->of[next->best].opening.size)
        return true;
    const cm_text_format *format = cm_text_formats[next->best];
    const evidence *before = &report->of[report->best];
    cm_str opening = next->of[next->best].opening;
    if (report->is_in_message && !format->dead_process)
        return true;
    bool is_aftermath = next->process.has_aborted && !report->process.id.size;
    if (next->best != report->best)
        return (format->is_observer || is_aftermath) && opening.data - before->end < OBSERVER_BYTES;
    cm_str head = cm_str_slice(next->text, (size_t)(opening.data - next->text.data), SEQUEL_BYTES);
    if (format->sequels && cm_str_holds_any(head, format->sequels))
        return true;
    const char *start = before->opening.size ? before->opening.data : report->text.data;
    return format->continues &&
           format->continues((cm_str){start, (size_t)(opening.data - start)}, opening);
}

// A report with a full stack keeps its format.
static void join(passage *report, const passage *next) {
    bool is_settled = report->of[report->best].score >= SCORE_OF_A_FULL_STACK;
    if (!is_settled && report->is_in_message && next->best >= 0 &&
        next->of[next->best].score >= SCORE_OF_A_FULL_STACK)
        report->best = next->best;
    report->process = report->process.id.size ? report->process : next->process;
    report->is_in_message = next->is_in_message;
    report->text.size += next->text.size;
    for (int format = 0; cm_text_formats[format]; format++) {
        evidence *sum = &report->of[format];
        const evidence *more = &next->of[format];
        sum->prefix = sum->rows < ROWS_FOR_PREFIX && more->rows ? more->prefix : sum->prefix;
        sum->opening = cm_str_or(sum->opening, more->opening);
        sum->rows += more->rows;
        sum->score += more->score;
        sum->end = more->end ? more->end : sum->end;
    }
    if (!is_settled && next->best >= 0)
        weigh(report, next->best);
}

static void add_report(const passage *report, size_t line, report_list *found) {
    const evidence *own = &report->of[report->best];
    CM_VEC_PUSH(found, (cm_found_report){report->text, cm_text_formats[report->best], own->prefix,
                                         line, report->process, own->opening.size,
                                         own->score >= SCORE_OF_A_FULL_STACK});
}

static void find_in_stream(cm_str rest, size_t line, report_list *found) {
    passage report, next;
    take_passage(&rest, &report);
    note_process(&report);
    while (rest.size) {
        take_passage(&rest, &next);
        note_process(&next);
        if (belongs_to(&report, &next)) {
            join(&report, &next);
            continue;
        }
        // Another format's opening may have ended the passage too early.
        size_t extra = (size_t)(next.of[next.best].opening.data - next.text.data);
        report.text.size += extra;
        next.text = cm_str_skip(next.text, extra);
        add_report(&report, line, found);
        line += count_lines(cm_str_trim_end(report.text, " \t"));
        report = next;
    }
    if (report.best >= 0)
        add_report(&report, line, found);
}

// The lines of one process in a log.
typedef struct {
    cm_buf text;
    cm_str writer;
    size_t line;
} stream;

typedef CM_VEC(stream) stream_list;

static bool names_writers(cm_str text) {
    for (cm_str line; cm_take_line(&text, &line);)
        if (cm_line_writer(line).size)
            return true;
    return false;
}

static stream_list sort_by_writer(cm_str text) {
    stream_list streams = {0};
    CM_SCOPED(cm_string_map) numbers = {0};
    CM_VEC_PUSH(&streams, (stream){.line = 1}); // For the lines that name no one.
    uint32_t number = 0;
    cm_str line;
    for (size_t count = 1; cm_str_next_line(&text, &line); count++) {
        cm_str writer = cm_line_writer(cm_str_trim_start(line));
        if (writer.size) {
            uint32_t *known = cm_string_map_at(&numbers, writer);
            if (!*known) {
                *known = (uint32_t)streams.count;
                CM_VEC_PUSH(&streams, (stream){.writer = writer, .line = count});
            }
            number = *known;
        } else if (number && line.size && !cm_is_space(line.data[0])) {
            // A message's further lines are indented. This one may be a row that lost its prefix.
            cm_buf_add(&streams.items[number].text, "?\n");
            number = 0;
        }
        cm_buf_add_str(&streams.items[number].text, line);
        cm_buf_add_char(&streams.items[number].text, '\n');
    }
    return streams;
}

// The system's report of a dead process has a writer of its own. `last_of` gives the place of each
// writer's last report, from 1. Of two reports of one crash, the one that says more stays.
static void join_writers(report_list *found, const cm_string_map *last_of) {
    const cm_text_format *system = NULL;
    for (size_t i = 0; i < found->count; i++) {
        cm_found_report *report = &found->items[i];
        uint32_t place =
            report->process.id.size ? cm_string_map_get(last_of, report->process.id) : 0;
        cm_found_report *own = place && place != i + 1 ? &found->items[place - 1] : NULL;
        system = report->process.id.size && report->format->dead_process ? report->format : system;
        if (!own || !own->text.size ||
            (own->format != report->format && !report->process.has_aborted))
            continue;
        bool says_more = own->has_stack && (own->format != report->format || !report->has_stack);
        (says_more ? report : own)->text.size = 0;
    }
    size_t kept = 0; // Beside the system's reports, bare rows of their kind were only logged.
    for (size_t i = 0; i < found->count; i++)
        if (found->items[i].text.size &&
            (found->items[i].has_opening || found->items[i].format != system))
            found->items[kept++] = found->items[i];
    found->count = kept;
}

cm_found_reports cm_text_find_reports(cm_str text, cm_arena *arena) {
    report_list found = {0};
    text = cm_text_as_printed(text, arena);
    stream_list streams = names_writers(text) ? sort_by_writer(text) : (stream_list){0};
    if (!streams.count)
        find_in_stream(text, 1, &found);
    CM_SCOPED(cm_string_map) last_of = {0};
    for (stream *each = streams.items; each && each < streams.items + streams.count; each++) {
        size_t earlier = found.count;
        find_in_stream(cm_arena_copy(arena, cm_buf_str(&each->text)), each->line, &found);
        cm_buf_deinit(&each->text);
        if (found.count > earlier)
            *cm_string_map_at(&last_of, each->writer) = (uint32_t)found.count;
    }
    join_writers(&found, &last_of);
    cm_found_reports reports = {CM_ARENA_COPY_VEC(arena, &found), found.count};
    free(streams.items);
    free(found.items);
    return reports;
}
