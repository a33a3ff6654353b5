// Deadlines for connections, which libmicrohttpd lacks: it lets a trickle go on for ever, and
// cannot answer in the middle of a request. Any thread may call.
#pragma once

#include "base/metrics.h"

enum { CM_IDLE_SECONDS = 75 };

typedef struct cm_http_deadlines cm_http_deadlines;
typedef struct cm_deadline cm_deadline;

typedef struct {
    int64_t timeout_ms;   // How far a request may fall behind the least speed before it is cut off.
    cm_str timeout_reply; // A whole HTTP message, which is borrowed.
    cm_counter *timeouts; // May be NULL.
    bool is_tls;          // No reply can be written then.
    size_t most_closing;  // Of the sockets that stay open so that no reset overtakes their answer.
} cm_http_deadlines_config;

cm_http_deadlines *cm_http_deadlines_create(const cm_http_deadlines_config *config);
/** Every deadline must have been closed. Accepts NULL. */
void cm_http_deadlines_destroy(cm_http_deadlines *deadlines);

/** Starts the clock for a new connection's first request. */
cm_deadline *cm_deadline_open(cm_http_deadlines *deadlines, int fd);
/** Call it while the socket is still open. */
void cm_deadline_close(cm_deadline *deadline);

/** A request's first line has come. */
void cm_deadline_begin(cm_deadline *deadline, bool wants_timeout_reply);
/** `bytes` more of the request have come. Returns false if it was cut off. */
bool cm_deadline_advance(cm_deadline *deadline, size_t bytes);
/** Unless the request ends within a moment, it is cut off with this HTTP message, which
 *  must live until `cm_deadline_idle`. */
void cm_deadline_refuse(cm_deadline *deadline, cm_str reply);
/** Stops the clock while the request is answered. Returns false if it was cut off. */
bool cm_deadline_pause(cm_deadline *deadline, bool is_all_read);
/** The connection waits for its next request. Returns false if it was cut off. */
bool cm_deadline_idle(cm_deadline *deadline);
