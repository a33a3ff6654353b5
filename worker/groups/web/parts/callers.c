// A family's variants, as a tree of who called whom.
#include "groups/web/parts/parts.h"

/** Variants whose signatures agree in their first `depth` names. The largest is first. */
typedef struct {
    const cm_group **items;
    size_t count, depth;
} branch;

static bool share_name(const cm_group *a, const cm_group *b, size_t at) {
    return at < a->signature.count && at < b->signature.count &&
           cm_str_equal(a->signature.items[at], b->signature.items[at]);
}

static bool all_share_name(const branch *all, size_t at) {
    for (size_t i = 0; i < all->count; i++)
        if (!share_name(all->items[0], all->items[i], at))
            return false;
    return true;
}

// Takes the first variant out of `rest`, with those that go on as it does.
static branch take_branch(branch *rest, cm_arena *arena) {
    branch taken = {CM_ARENA_NEW(arena, const cm_group *, rest->count), 1, rest->depth};
    taken.items[0] = rest->items[0];
    size_t left = 0;
    for (size_t i = 1; i < rest->count; i++) {
        if (share_name(taken.items[0], rest->items[i], rest->depth))
            taken.items[taken.count++] = rest->items[i];
        else
            rest->items[left++] = rest->items[i];
    }
    rest->count = left;
    while (all_share_name(&taken, taken.depth))
        taken.depth++;
    return taken;
}

static void add_names(const branch *one, size_t from, cm_buf *out) {
    const cm_names *names = cm_page_names_of(one->items[0]);
    for (size_t i = from; i < one->depth; i++)
        cm_html(out, "", i ? " ←\u00a0" : "", "", names->items[i], "");
    if (from == one->depth)
        cm_html(out, "(no further caller)");
}

static void add_branches(const cm_page *page, branch rest, int64_t total) {
    cm_buf *out = page->out;
    cm_html(out, "<ul>");
    while (rest.count) {
        branch one = take_branch(&rest, page->arena);
        int64_t count = 0;
        for (size_t i = 0; i < one.count; i++)
            count += one.items[i]->figures.count;
        if (one.count == 1) {
            cm_html(out, "<li><div class=variant><span><a class=name href=\"group",
                    cm_page_group_link(page, one.items[0]), "\">");
            add_names(&one, rest.depth, out);
            cm_html(out, "</a>");
            cm_page_add_marks(one.items[0], out);
        } else {
            cm_html(out, "<li><div><span><code>");
            add_names(&one, rest.depth, out);
            cm_html(out, "</code>");
        }
        cm_html(out, "</span><b class=\"number count\">", count, "</b><small class=number>",
                CM_SHARE(count, total), "</small></div>");
        if (one.count > 1)
            add_branches(page, one, total);
        cm_html(out, "</li>");
    }
    cm_html(out, "</ul>");
}

void cm_page_add_callers(const cm_page *page, const cm_family *family) {
    const cm_groups *variants = &family->variants;
    branch all = {CM_ARENA_NEW(page->arena, const cm_group *, variants->count), variants->count, 0};
    for (size_t i = 0; i < variants->count; i++)
        all.items[i] = &variants->items[i];
    cm_html(page->out, "<section class=callers><h2>Callers<small>", family->variant_count,
            " variant", family->variant_count == 1 ? "" : "s", "</small></h2>");
    add_branches(page, all, family->group.figures.count);
    cm_html(page->out, "</section>");
    cm_page_add_paging(page, variants->count,
                       page->filter.offset + page->filter.limit < family->variant_count);
}
