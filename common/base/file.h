// Whole files, in and out.
#pragma once

#include "base/buf.h"
#include "base/error.h"

/** A file's bytes. All zero is empty. */
typedef struct {
    cm_str bytes;
    bool mapped;
} cm_file;

/** Maps a large file and reads a small one or a pipe. "-" is not special here. */
bool cm_file_load(cm_file *file, const char *path, cm_error *err);
/** The same for an open descriptor, which stays open. `name` is for errors. */
bool cm_file_load_fd(cm_file *file, int fd, const char *name, cm_error *err);
void cm_file_deinit(cm_file *file);

bool cm_file_write_all(int fd, cm_str bytes);

/** Opens a temporary file that has no name, and so is never left behind. Returns -1 on failure. */
int cm_file_create_unnamed(cm_error *err);

/** Makes a folder and those above it, so that they outlast a power cut. */
bool cm_file_make_folders(const char *path, cm_error *err);

#define CM_FILE_TEMPORARY_PREFIX ".new-"

/** Replaces `path` so that readers see the old bytes or the new, even after a power cut. Makes the
 *  folders above it. Temporary files start with a dot. If only the folder cannot be synced, it
 * fails with the new file in place. */
bool cm_file_replace(const char *path, cm_str bytes, cm_error *err);
/** The same for a copy whose readers check it, since a power cut may damage it. */
bool cm_file_replace_unsynced(const char *path, cm_str bytes, cm_error *err);
/** The same, but only this user can read the file and any new folder, and a failure leaves no new
 *  file. Any thread may call. */
bool cm_file_add_private(const char *path, cm_str bytes, cm_error *err);
