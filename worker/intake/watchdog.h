// Deadlines for connections, which libmicrohttpd lacks: it lets a trickle go on for ever, and
// cannot answer in the middle of a request. Any thread may call.
#pragma once

#include "base/str.h"

enum { CM_IDLE_SECONDS = 75, CM_LEAST_BYTES_A_SECOND = 1024 };

typedef struct cm_watchdog cm_watchdog;
typedef struct cm_watch cm_watch;

/** A request may fall `patience_ms` behind the least speed. It is then sent `timeout_reply`, which
 *  is a whole HTTP message, and is cut off. Under TLS it is only cut off. */
cm_watchdog *cm_watchdog_create(int64_t patience_ms, cm_str timeout_reply, bool is_tls);
/** Every watch must have been closed. */
void cm_watchdog_destroy(cm_watchdog *dog);

/** Starts the clock for a new connection's first request. */
cm_watch *cm_watch_open(cm_watchdog *dog, int fd);
/** Call it while the socket is still open. */
void cm_watch_close(cm_watch *watch);

/** A request has begun, or `bytes` more of it have come. Returns false if it was cut off. */
bool cm_watch_advance(cm_watch *watch, size_t bytes);
/** Unless the request ends within a moment, it is cut off with this HTTP message. */
void cm_watch_refuse(cm_watch *watch, cm_str reply);
/** Stops the clock while the request is answered. Returns false if it was cut off. Where the client
 *  may still be sending, the socket will linger, so that no reset overtakes the answer. */
bool cm_watch_pause(cm_watch *watch, bool is_all_read);
/** The connection waits for its next request. */
void cm_watch_rest(cm_watch *watch);
