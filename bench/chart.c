// The figures as bar charts. Titles and labels are our own text, which needs no escaping.
#include "figures.h"

enum { WIDTH = 760, BARS_AT = 310, LONGEST_BAR = 370, ROW = 22, MARGIN = 16 };

static bool is_in(const bench_figure *figure, const char *chart) {
    return figure->meaning.chart && strcmp(figure->meaning.chart, chart) == 0;
}

// The bar is the median, and the line across it runs from the lowest sample to the highest.
static void add_bar(const bench_figure *figure, double scale, int y, cm_buf *out) {
    double lowest = (double)BARS_AT + figure->samples.items[0] * scale;
    double highest = (double)BARS_AT + CM_VEC_LAST(&figure->samples) * scale;
    cm_buf_printf(out,
                  "<text x=\"%d\" y=\"%d\" text-anchor=\"end\">%s</text>"
                  "<rect x=\"%d\" y=\"%d\" width=\"%.1f\" height=\"16\" fill=\"#6fa8dc\"/>"
                  "<path d=\"M%.1f %dH%.1f\" stroke=\"#000\"/>"
                  "<text x=\"%.1f\" y=\"%d\">%.*f</text>\n",
                  BARS_AT - 8, y, figure->meaning.label, BARS_AT, y - 12,
                  bench_median(figure) * scale, lowest, y - 4, highest, highest + 6, y,
                  figure->meaning.decimals, bench_median(figure));
}

static int add_chart(const bench_figures *figures, const char *title, int y, cm_buf *out) {
    double most = 1e-9;
    for (size_t i = 0; i < figures->all.count; i++)
        if (is_in(&figures->all.items[i], title))
            most = CM_MAX(most, CM_VEC_LAST(&figures->all.items[i].samples));
    y += ROW + MARGIN;
    cm_buf_printf(out, "<text x=\"%d\" y=\"%d\" font-weight=\"bold\">%s</text>\n", MARGIN, y,
                  title);
    for (size_t i = 0; i < figures->all.count; i++)
        if (is_in(&figures->all.items[i], title))
            add_bar(&figures->all.items[i], (double)LONGEST_BAR / most, y += ROW, out);
    return y;
}

void bench_write_svg(const bench_figures *figures, cm_buf *out) {
    CM_SCOPED(cm_buf) charts = {0};
    int y = 0;
    for (size_t i = 0; i < figures->all.count; i++) {
        const char *title = figures->all.items[i].meaning.chart;
        size_t first = 0;
        while (title && !is_in(&figures->all.items[first], title))
            first++;
        if (title && first == i)
            y = add_chart(figures, title, y, &charts);
    }
    cm_buf_printf(out,
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
                  "font-family=\"sans-serif\" font-size=\"13\">\n<title>crashmill-bench</title>\n"
                  "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n%s</svg>\n",
                  WIDTH, y + ROW, cm_buf_cstr(&charts));
}
