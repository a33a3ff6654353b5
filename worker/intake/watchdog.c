#include "intake/watchdog.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/clock.h"
#include "base/metrics.h"
#include "base/thread.h"

enum { TICK_MS = 100, MOMENT_MS = 2000, LINGER_MS = 10000, MOST_LINGERING = 256 };

typedef enum { READING, REFUSING, ANSWERING, RESTING, CUT_OFF } phase;

struct cm_watch {
    cm_watchdog *dog;
    int fd;
    phase now;
    int64_t deadline_ms;
    bool should_linger;
    cm_buf refusal;
    LIST_ENTRY(cm_watch) link;
};

typedef struct {
    int fd;
    int64_t deadline_ms;
} lingerer;

struct cm_watchdog {
    int64_t patience_ms;
    cm_buf timeout_reply;
    bool is_tls;
    cm_counter *timeouts;
    pthread_t thread;
    atomic_bool is_closing;
    pthread_mutex_t lock;
    LIST_HEAD(, cm_watch) watches;
    lingerer lingering[MOST_LINGERING];
    size_t lingering_count;
};

// The client gets a moment to read the reply. Only then is the connection's thread woken.
static void expire(cm_watchdog *dog, cm_watch *watch) {
    if (watch->now == RESTING || watch->now == CUT_OFF) {
        shutdown(watch->fd, SHUT_RDWR);
        watch->deadline_ms = INT64_MAX;
    } else {
        const cm_buf *reply = watch->now == REFUSING ? &watch->refusal : &dog->timeout_reply;
        if (!dog->is_tls)
            send(watch->fd, reply->data, reply->size, MSG_DONTWAIT | MSG_NOSIGNAL);
        shutdown(watch->fd, SHUT_WR);
        *dog->timeouts += watch->now == READING;
        watch->should_linger = !dog->is_tls;
        watch->deadline_ms = cm_clock_ms() + MOMENT_MS;
    }
    watch->now = CUT_OFF;
}

static bool discard_input(const lingerer *each) {
    char unread[64 * 1024];
    // NOLINTNEXTLINE(clang-analyzer-unix.BlockInCriticalSection): it does not wait.
    ssize_t got = recv(each->fd, unread, sizeof unread, MSG_DONTWAIT);
    return (got > 0 || (got < 0 && errno == EAGAIN)) && cm_clock_ms() < each->deadline_ms;
}

static void *keep_watch(void *context) {
    cm_watchdog *dog = context;
    for (int64_t checked_ms = 0; !dog->is_closing;) {
        struct pollfd waited[MOST_LINGERING];
        size_t kept = 0;
        int64_t now_ms = cm_clock_ms();
        pthread_mutex_lock(&dog->lock);
        if (now_ms - checked_ms >= TICK_MS) {
            checked_ms = now_ms;
            for (cm_watch *each = LIST_FIRST(&dog->watches); each; each = LIST_NEXT(each, link))
                if (now_ms >= each->deadline_ms)
                    expire(dog, each);
        }
        for (size_t i = 0; i < dog->lingering_count; i++) {
            lingerer each = dog->lingering[i];
            if (discard_input(&each)) {
                waited[kept] = (struct pollfd){each.fd, POLLIN, 0};
                dog->lingering[kept++] = each;
            } else {
                close(each.fd);
            }
        }
        dog->lingering_count = kept;
        pthread_mutex_unlock(&dog->lock);
        poll(waited, kept, TICK_MS);
    }
    return NULL;
}

cm_watchdog *cm_watchdog_create(int64_t patience_ms, cm_str timeout_reply, bool is_tls) {
    cm_watchdog *dog = cm_alloc(1, sizeof *dog);
    *dog = (cm_watchdog){
        .patience_ms = patience_ms,
        .is_tls = is_tls,
        .timeouts = cm_metrics_counter("Requests that were cut off as too slow.",
                                       "crashmill_http_timeouts_total"),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    cm_buf_add_str(&dog->timeout_reply, timeout_reply);
    dog->thread = cm_thread_start(keep_watch, dog);
    return dog;
}

void cm_watchdog_destroy(cm_watchdog *dog) {
    if (!dog)
        return;
    dog->is_closing = true;
    pthread_join(dog->thread, NULL);
    for (size_t i = 0; i < dog->lingering_count; i++)
        close(dog->lingering[i].fd);
    cm_buf_deinit(&dog->timeout_reply);
    free(dog);
}

cm_watch *cm_watch_open(cm_watchdog *dog, int fd) {
    cm_watch *watch = cm_alloc(1, sizeof *watch);
    *watch = (cm_watch){dog, fd, READING, .deadline_ms = cm_clock_ms() + dog->patience_ms};
    pthread_mutex_lock(&dog->lock);
    LIST_INSERT_HEAD(&dog->watches, watch, link);
    pthread_mutex_unlock(&dog->lock);
    return watch;
}

void cm_watch_close(cm_watch *watch) {
    cm_watchdog *dog = watch->dog;
    pthread_mutex_lock(&dog->lock);
    LIST_REMOVE(watch, link);
    if (watch->should_linger && dog->lingering_count < MOST_LINGERING) {
        int copy = fcntl(watch->fd, F_DUPFD_CLOEXEC, 0);
        if (copy >= 0)
            dog->lingering[dog->lingering_count++] = (lingerer){copy, cm_clock_ms() + LINGER_MS};
    }
    pthread_mutex_unlock(&dog->lock);
    cm_buf_deinit(&watch->refusal);
    free(watch);
}

bool cm_watch_advance(cm_watch *watch, size_t bytes) {
    pthread_mutex_lock(&watch->dog->lock);
    int64_t latest_ms = cm_clock_ms() + watch->dog->patience_ms;
    if (watch->now == RESTING) {
        watch->now = READING;
        watch->deadline_ms = latest_ms;
    } else if (watch->now == READING) {
        int64_t earned_ms = (int64_t)(bytes * 1000 / CM_LEAST_BYTES_A_SECOND);
        watch->deadline_ms = CM_MIN(watch->deadline_ms + earned_ms, latest_ms);
    }
    bool goes_on = watch->now != CUT_OFF;
    pthread_mutex_unlock(&watch->dog->lock);
    return goes_on;
}

static bool enter(cm_watch *watch, phase next, int64_t deadline_ms) {
    if (watch->now == CUT_OFF)
        return false;
    watch->now = next;
    watch->deadline_ms = deadline_ms;
    return true;
}

void cm_watch_refuse(cm_watch *watch, cm_str reply) {
    pthread_mutex_lock(&watch->dog->lock);
    watch->refusal.size = 0;
    cm_buf_add_str(&watch->refusal, reply);
    enter(watch, REFUSING, cm_clock_ms() + MOMENT_MS);
    pthread_mutex_unlock(&watch->dog->lock);
}

bool cm_watch_pause(cm_watch *watch, bool is_all_read) {
    pthread_mutex_lock(&watch->dog->lock);
    watch->should_linger |= !is_all_read;
    bool goes_on = enter(watch, ANSWERING, INT64_MAX);
    pthread_mutex_unlock(&watch->dog->lock);
    return goes_on;
}

void cm_watch_rest(cm_watch *watch) {
    pthread_mutex_lock(&watch->dog->lock);
    enter(watch, RESTING, cm_clock_ms() + CM_IDLE_SECONDS * 1000);
    pthread_mutex_unlock(&watch->dog->lock);
}
