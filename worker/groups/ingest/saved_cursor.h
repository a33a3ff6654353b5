// How far the results have been counted. It is kept in the same transactions as the counts.
#pragma once

#include "groups/db/db.h"
#include "queue/queue.h"

/** Fills in the place of a cursor that has its names. */
void cm_saved_cursor_load(cm_db *db, cm_result_cursor *cursor);
/** Writes it into the open transaction. */
void cm_saved_cursor_save(cm_db *db, const cm_result_cursor *cursor);
