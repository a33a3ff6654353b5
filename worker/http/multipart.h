// multipart/form-data. libmicrohttpd's own reader cannot take a body that was compressed whole.
#pragma once

#include "base/error.h"
#include "base/memory.h"
#include "base/str.h"

typedef struct {
    cm_str name, file_name, content;
    bool is_file;
} cm_form_part;

/** It borrows the body. All zero is empty. */
typedef CM_VEC(cm_form_part) cm_form;

bool cm_form_is_type(cm_str content_type);
/** With no boundary in the type, the body's first line is taken as one. */
bool cm_form_read(cm_form *form, cm_str content_type, cm_str body, cm_error *err);
static inline void cm_form_deinit(cm_form *form) { free(form->items); }

/** The first part of that name, or NULL. */
const cm_form_part *cm_form_find(const cm_form *form, const char *name);
