#include <inttypes.h>

#include "base/hash.h"
#include "base/text.h"
#include "profile/flame/stacks.h"
#include "profile/flame/svg_page.h"

enum { ROW_HEIGHT = 17, TOP = 64, BOTTOM = 34 };
enum { THINNEST_BOX = 20000, THINNEST_LABEL = 50 }; // As parts of the whole width.

typedef struct {
    const cm_stacks *stacks;
    const uint32_t *frames;
    size_t depth;
    uint64_t samples;
} path;

typedef struct {
    const cm_stack_frame *frame; // NULL for the root.
    uint64_t start, samples;
    size_t level;
} box;

typedef CM_VEC(box) boxes;

// Counted from the outermost.
static const cm_stack_frame *frame_at(const path *stack, size_t level) {
    return cm_stacks_frame(stack->stacks, stack->frames[stack->depth - 1 - level]);
}

static size_t shared_levels(const path *a, const path *b) {
    size_t level = 0;
    while (level < a->depth && level < b->depth &&
           frame_at(a, level)->function == frame_at(b, level)->function &&
           frame_at(a, level)->is_kernel == frame_at(b, level)->is_kernel)
        level++;
    return level;
}

static int compare_paths(const void *left, const void *right) {
    const path *a = left, *b = right;
    size_t level = shared_levels(a, b);
    if (level == a->depth || level == b->depth)
        return CM_COMPARE(b->depth, a->depth); // A function's own samples come after its calls'.
    const cm_stack_frame *mine = frame_at(a, level), *theirs = frame_at(b, level);
    int order = cm_str_compare(cm_string_set_get(&a->stacks->texts, mine->function),
                               cm_string_set_get(&a->stacks->texts, theirs->function));
    return order ? order : CM_COMPARE(mine->is_kernel, theirs->is_kernel);
}

// Sorted stacks that share their outer frames are neighbours, and share those boxes.
// Returns how many boxes were too thin to keep.
static size_t lay_out(const cm_stacks *stacks, boxes *kept) {
    size_t count = stacks->counts.count, too_thin = 0;
    path *paths = cm_alloc(count + 1, sizeof *paths); // An empty one ends every box.
    for (size_t i = 0; i < count; i++) {
        paths[i].stacks = stacks;
        paths[i].frames = cm_stacks_get(stacks, i, &paths[i].depth);
        paths[i].samples = stacks->counts.items[i].on_cpu + stacks->counts.items[i].off_cpu;
    }
    cm_sort(paths, count, sizeof *paths, compare_paths);
    boxes open = {0};
    uint64_t at = 0;
    for (size_t i = 0; i <= count; at += paths[i++].samples) {
        for (size_t shared = i ? shared_levels(&paths[i - 1], &paths[i]) : 0;
             open.count > shared;) {
            box ended = open.items[--open.count];
            ended.samples = at - ended.start;
            if (ended.samples > (stacks->sample_count - 1) / THINNEST_BOX)
                CM_VEC_PUSH(kept, ended);
            else
                too_thin++;
        }
        for (size_t level = open.count; level < paths[i].depth; level++)
            CM_VEC_PUSH(&open, (box){frame_at(&paths[i], level), at, 0, level + 1});
    }
    CM_VEC_PUSH(kept, (box){.samples = at});
    free(open.items);
    free(paths);
    return too_thin;
}

static void add_escaped(cm_buf *out, cm_str text) {
    CM_SCOPED(cm_buf) printable = {0};
    cm_text_add_printable(&printable, text);
    for (cm_str rest = cm_buf_str(&printable); rest.size;) {
        // U+FFFE and U+FFFF are well-formed UTF-8, and not XML.
        if (cm_str_eat(&rest, "\xef\xbf\xbe") || cm_str_eat(&rest, "\xef\xbf\xbf")) {
            cm_text_add_code_point(out, 0xfffd);
            continue;
        }
        char c = rest.data[0];
        if (cm_is_one_of(c, "&<>"))
            cm_buf_add(out, c == '&' ? "&amp;" : c == '<' ? "&lt;" : "&gt;");
        else
            cm_buf_add_char(out, c);
        rest = cm_str_skip(rest, 1);
    }
}

// The name picks the shade, so a function has one colour in every graph.
static void add_colour(cm_buf *out, const cm_stack_frame *frame, cm_str name) {
    uint64_t hash = cm_hash64(name, 0);
    unsigned hue = (unsigned)(hash % 32), lightness = 66 + (unsigned)((hash >> 8) % 10);
    if (!frame || !frame->is_resolved)
        cm_buf_printf(out, "hsl(0,0%%,%u%%)", lightness + 10);
    else
        cm_buf_printf(out, "hsl(%u,80%%,%u%%)", hue + (frame->is_kernel ? 185 : 14), lightness);
}

// Each box is an inner <svg>, which clips its label at any width of the window.
static void add_box(const cm_stacks *stacks, const box *each, size_t levels, cm_buf *out) {
    const cm_stack_frame *frame = each->frame;
    cm_str name = frame ? cm_string_set_get(&stacks->texts, frame->function) : cm_str_of("all");
    double each_sample = 100.0 / (double)CM_MAX(stacks->sample_count, 1);
    double width = frame ? (double)each->samples * each_sample : 100;
    cm_buf_printf(
        out,
        "<svg x=\"%.4f%%\" y=\"%zu\" width=\"%.4f%%\" height=\"%d\"%s data-start=\"%" PRIu64
        "\" data-samples=\"%" PRIu64 "\"><g><title>",
        (double)each->start * each_sample, (levels - 1 - each->level) * ROW_HEIGHT, width,
        ROW_HEIGHT - 1, width * (double)THINNEST_LABEL < 100 ? " class=\"thin\"" : "", each->start,
        each->samples);
    add_escaped(out, name);
    cm_buf_printf(out,
                  " (%" PRIu64 " sample%s, %.2f%%)</title><rect width=\"100%%\" height=\"100%%\" "
                  "fill=\"",
                  each->samples, each->samples == 1 ? "" : "s", width);
    add_colour(out, frame, name);
    cm_buf_add(out, "\"/><text x=\"4\" y=\"12\">");
    add_escaped(out, name);
    cm_buf_add(out, "</text></g></svg>\n");
}

static void add_heading(const cm_stacks *stacks, cm_str title, size_t too_thin, cm_buf *out) {
    cm_buf_add(out, "<text id=\"heading\" x=\"1%\" y=\"26\">");
    add_escaped(out, title);
    cm_buf_printf(out,
                  "</text>\n<text class=\"note\" x=\"1%%\" y=\"46\">%" PRIu64
                  " %ssample%s in %" PRIu64
                  " session%s. Blue is the kernel, and grey has no name. Click to zoom.",
                  stacks->sample_count,
                  stacks->without_on_cpu    ? "off-CPU "
                  : stacks->without_off_cpu ? "on-CPU "
                                            : "",
                  stacks->sample_count == 1 ? "" : "s", stacks->result_count,
                  stacks->result_count == 1 ? "" : "s");
    if (too_thin)
        cm_buf_printf(out, " Boxes under 1/%d of the width are not drawn (%zu).", THINNEST_BOX,
                      too_thin);
    cm_buf_add(out, "</text>\n");
}

void cm_stacks_write_svg(const cm_stacks *stacks, cm_str title, cm_buf *out) {
    boxes all = {0};
    size_t too_thin = lay_out(stacks, &all), levels = 0;
    for (size_t i = 0; i < all.count; i++)
        levels = CM_MAX(levels, all.items[i].level + 1);
    size_t height = TOP + levels * ROW_HEIGHT + BOTTOM;
    cm_buf_printf(out,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%zu\">\n"
                  "<style>%s</style>\n<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
                  height, cm_svg_style);
    add_heading(stacks, title, too_thin, out);
    cm_buf_printf(out, "%s<text id=\"details\" x=\"1%%\" y=\"%zu\"/>\n", cm_svg_controls,
                  height - BOTTOM / 3);
    cm_buf_printf(out, "<svg id=\"boxes\" x=\"1%%\" y=\"%d\" width=\"98%%\">\n", TOP);
    for (size_t i = all.count; i--;)
        add_box(stacks, &all.items[i], levels, out);
    cm_buf_printf(out,
                  "</svg>\n<script><![CDATA[\nconst thinnestLabel = %d;\n%s]]></script>\n</svg>\n",
                  THINNEST_LABEL, cm_svg_script);
    free(all.items);
}
