// Trends and bars.
#include "base/clock.h"
#include "groups/web/parts/parts.h"

static int64_t highest_of(const cm_trend *trend) {
    int64_t highest = 0;
    for (int64_t i = 0; i < trend->steps; i++)
        highest = CM_MAX(highest, trend->counts[i]);
    return highest;
}

// Of 100. One crash stays visible beside a million.
static int height_of(int64_t count, int64_t highest, int least) {
    return (int)CM_MAX(count * 100 / CM_MAX(highest, 1), least);
}

void cm_page_add_spark(const cm_trend *trend, cm_buf *out) {
    int64_t highest = highest_of(trend);
    cm_html(out, "<svg class=spark viewBox=\"0 0 ", (int)trend->steps * 4,
            " 100\" preserveAspectRatio=none role=img><title>At most ", highest,
            " in a bar</title><path d=\"");
    for (int i = 0; i < trend->steps; i++)
        if (trend->counts[i])
            cm_html(out, "M", i * 4, " 100h3v-", height_of(trend->counts[i], highest, 8), "h-3z");
    cm_html(out, "\"/></svg>");
}

void cm_page_add_bar(double fraction, cm_buf *out) {
    cm_html(out,
            "<td class=share><svg viewBox=\"0 0 100 1\" preserveAspectRatio=none "
            "aria-hidden=true><rect height=1 width=",
            (int)(fraction * 99) + (fraction > 0), " /></svg></td>");
}

// When a step starts, such as "2026-12-01 09:00".
static cm_timestamp start_of(const cm_trend *trend, int64_t step) {
    cm_timestamp stamp = cm_clock_timestamp(trend->start + step * trend->step_hours * CM_HOUR);
    stamp.text[strlen("2026-12-01")] = ' ';
    stamp.text[strlen("2026-12-01 09:00")] = '\0';
    return stamp;
}

void cm_page_add_chart(const cm_trend *trend, cm_buf *out) {
    int64_t highest = highest_of(trend);
    cm_html(out, "<div class=axis><span>peak ", highest,
            "</span></div><svg class=chart viewBox=\"0 0 ", (int)trend->steps * 5,
            " 100\" preserveAspectRatio=none role=img aria-label=\"Crashes over time\">");
    for (int i = 0; i < trend->steps; i++) {
        int height = height_of(trend->counts[i], highest, 2);
        if (trend->counts[i])
            cm_html(out, "<rect x=", i * 5, " y=", 100 - height, " width=4 height=", height,
                    "><title>", trend->counts[i], " from ", start_of(trend, i).text,
                    " UTC</title></rect>");
    }
    cm_html(out, "</svg><div class=axis><span>", start_of(trend, 0).text, "</span><span>",
            start_of(trend, trend->steps).text, " UTC</span></div>");
}
