// One thread's stack as rows of text, with its recursion folded and its culprit marked.
#pragma once

#include "render/style.h"
#include "result/result.h"

/** The thread must have its chains. */
void cm_render_stack_text(const cm_result *result, size_t thread_index, const cm_text_style *style,
                          cm_buf *out);

/** What follows a call's name and source, such as " (inlined)". It may be empty. */
const char *cm_render_chain_remark(const cm_inline_chain *chain, uint32_t depth);
