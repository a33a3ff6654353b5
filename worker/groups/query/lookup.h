// Finding projects and families by what people call them.
#pragma once

#include "groups/db/db.h"

/** A project's own name, for either that or the title that it was given. */
cm_str cm_lookup_project(cm_db *db, cm_str name, cm_arena *arena);
/** Its title, or else its name. */
cm_str cm_lookup_project_title(cm_db *db, cm_str project, cm_arena *arena);
typedef struct {
    cm_str title;
    cm_str source_url, source_root; // Either may be empty.
} cm_project;

cm_project cm_lookup_project_settings(cm_db *db, cm_str project, cm_arena *arena);
/** The family that counts the crashes of a family id now, or 0. Where the project or the kind leave
 *  a choice, it is the largest. */
int64_t cm_lookup_family(cm_db *db, cm_str project, cm_str id, cm_str kind);
