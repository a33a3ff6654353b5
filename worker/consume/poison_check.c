// The worker sends a docket and then the reports' bytes. The child works on them one by one, and
// answers each with a byte, so the first unanswered report is the one that it died on. Another
// byte says that it is waiting for the store.
#include "consume/poison_check.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/metrics.h"
#include "base/thread.h"
#include "base/waiting.h"
#include "process/spawn.h"
#include "process/stop.h"
#include "queue/kafka/inflight.h"

const cm_flag cm_flag_trial_child = {
    "trial-child", .help = "internal: try suspect reports for the worker that started this one"};

enum { STEP_MS = 100, IDLE_MS = 5000, STOP_MS = 2000, LEAST_START_MS = 10000, RETRY_MS = 10000 };
enum { CHILD_CACHE_BYTES = 32 << 20, STARTS = 5, WARY_MS = 600000 };
// Anyone may send SIGKILL, so it proves less. It counts because the kernel sends it for memory.
enum { CRASHES_TO_CONDEMN = 2, KILLS_TO_CONDEMN = 5 };

enum { ANSWER = '.', STILL_LOADING = '+' };

typedef struct {
    size_t count, sizes[CM_BATCH_MESSAGES];
} docket;

struct cm_poison_check {
    cm_texts environment;
    cm_arena arena;
    int64_t hang_ms;
    cm_counter *tried;
    pthread_mutex_t lock;
    pid_t child; // 0 while there is none.
    int socket;
    bool has_hung, is_cut_short;
    int64_t used_at_ms, retry_at_ms;
    _Atomic int64_t wary_until_ms;
};

cm_poison_check *cm_poison_check_create(const cm_arguments *args, int64_t hang_ms) {
    cm_poison_check *trials = cm_alloc(1, sizeof *trials);
    trials->environment = cm_arguments_as_environment(args, &trials->arena);
    trials->hang_ms = hang_ms;
    trials->tried = cm_metrics_counter("Reports tried in a child process after an unclean exit.",
                                       "crashmill_suspects_total");
    pthread_mutex_init(&trials->lock, NULL);
    return trials;
}

// Returns its wait status. The socket closes only once a dying child's status is settled.
static int end_child(cm_poison_check *trials) {
    int status = SIGKILL;
    kill(trials->child, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(trials->child, &status, 0));
    close(trials->socket);
    trials->child = 0;
    return status;
}

void cm_poison_check_destroy(cm_poison_check *trials) {
    if (!trials)
        return;
    if (trials->child)
        end_child(trials);
    free((void *)trials->environment.items);
    cm_arena_deinit(&trials->arena);
    pthread_mutex_destroy(&trials->lock);
    free(trials);
}

bool cm_poison_check_are_wary(const cm_poison_check *trials) {
    return cm_clock_ms() < trials->wary_until_ms;
}

void cm_poison_check_tidy(cm_poison_check *trials) {
    if (pthread_mutex_trylock(&trials->lock) != 0)
        return;
    if (trials->child && cm_clock_ms() > trials->used_at_ms + IDLE_MS)
        end_child(trials);
    pthread_mutex_unlock(&trials->lock);
}

// Time is counted in steps, so that a machine that was suspended does not look like a hang.
static size_t transfer(cm_poison_check *trials, cm_str bytes, bool is_sending, int64_t timeout_ms) {
    size_t done = 0;
    for (int64_t waited_ms = 0, stopping_ms = 0; done < bytes.size;) {
        char answers[CM_BATCH_MESSAGES];
        // NOLINTBEGIN(clang-analyzer-unix.BlockInCriticalSection): the lock is for taking turns.
        ssize_t size =
            is_sending ? send(trials->socket, bytes.data + done, bytes.size - done, MSG_NOSIGNAL)
                       : recv(trials->socket, answers, bytes.size - done, 0);
        // NOLINTEND(clang-analyzer-unix.BlockInCriticalSection)
        if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR))
            break;
        done += is_sending ? (size_t)CM_MAX(size, 0) : 0;
        for (ssize_t i = 0; i < size && !is_sending; i++)
            done += answers[i] == ANSWER;
        waited_ms = size > 0 ? 0 : waited_ms + STEP_MS;
        trials->has_hung = waited_ms > timeout_ms;
        stopping_ms += cm_stop_is_requested(cm_process_stop()) &&
                               (size < 0 || (!is_sending && answers[0] != ANSWER))
                           ? STEP_MS
                           : 0;
        trials->is_cut_short = stopping_ms > STOP_MS;
        if (trials->has_hung || trials->is_cut_short)
            break;
    }
    return done;
}

// Returns how many the child got through, or -1 if it did not even take them.
static ssize_t put_to_child(cm_poison_check *trials, const cm_str *reports, size_t count,
                            int64_t timeout_ms) {
    docket list = {.count = count};
    for (size_t i = 0; i < count; i++)
        list.sizes[i] = reports[i].size;
    trials->has_hung = false;
    for (size_t i = 0; i <= count; i++) {
        cm_str bytes = i ? reports[i - 1] : (cm_str){(const char *)&list, sizeof list};
        if (transfer(trials, bytes, true, timeout_ms) < bytes.size)
            return -1;
    }
    return (ssize_t)transfer(trials, (cm_str){NULL, count}, false, timeout_ms);
}

static bool spawn(cm_poison_check *trials) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    struct timeval step = {.tv_usec = STEP_MS * 1000L};
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &step, sizeof step);
    setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &step, sizeof step);
    char *const words[] = {"crashmill", "worker", "--trial-child", NULL};
    signal(SIGCHLD, SIG_DFL); // If our parent ignored it, no status would reach us.
    bool ok = cm_spawn_self(words, (char *const *)trials->environment.items, ends[1], -1,
                            &trials->child) == 0;
    close(ends[1]);
    trials->socket = ends[0];
    if (!ok) {
        close(ends[0]);
        trials->child = 0;
    }
    return ok;
}

// A new child first gets a harmless report that reads the store. If it fails on that too, the fault
// is the machine's or the store's, and no report is blamed.
static bool has_child(cm_poison_check *trials) {
    static const cm_str harmless =
        CM_LITERAL("{\"images\":[{\"name\":\"a\",\"id\":\"0123456789\"}],"
                   "\"threads\":[{\"frames\":[\"a!0x1\"]}]}");
    if (trials->child || cm_clock_ms() < trials->retry_at_ms)
        return trials->child != 0;
    for (int i = 0; i < STARTS && !trials->is_cut_short; i++) {
        if (!spawn(trials))
            continue;
        if (put_to_child(trials, &harmless, 1, CM_MAX(trials->hang_ms, LEAST_START_MS)) == 1)
            return true;
        end_child(trials);
        if (trials->has_hung)
            break;
    }
    if (!trials->is_cut_short)
        cm_log(CM_LOG_WARNING, "no child process works, so suspect reports go untried");
    trials->retry_at_ms = cm_clock_ms() + RETRY_MS;
    return false;
}

static void describe(const cm_poison_check *trials, int status, int times, cm_error *cause) {
    if (trials->has_hung)
        cm_error_set(cause, CM_MALFORMED,
                     "the report hangs the worker: %d trials ran past --hang-timeout", times);
    else
        cm_error_set(cause, CM_MALFORMED, "the report kills the worker: %d trials ended with %s",
                     times, WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "an exit");
}

static cm_trial_end judge(cm_poison_check *trials, const cm_str *reports, size_t count, size_t *at,
                          cm_error *cause) {
    for (int crashes = 0, kills = 0, refusals = 0; refusals < STARTS && has_child(trials);) {
        ssize_t passed = put_to_child(trials, reports + *at, count - *at, trials->hang_ms);
        if (passed == (ssize_t)(count - *at))
            return CM_TRIAL_PASSED;
        int status = end_child(trials);
        if (trials->is_cut_short)
            break;
        if (passed < 0) {
            refusals++;
            continue;
        }
        if (passed)
            crashes = kills = 0;
        *at += (size_t)passed;
        bool was_killed = !trials->has_hung && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
        kills += was_killed;
        crashes += !was_killed;
        if (crashes == CRASHES_TO_CONDEMN || kills == KILLS_TO_CONDEMN) {
            describe(trials, status, crashes + kills, cause);
            if (has_child(trials))
                return CM_TRIAL_FAILED;
        }
    }
    return trials->is_cut_short ? CM_TRIAL_CUT_SHORT : CM_TRIAL_PASSED;
}

cm_trial_end cm_poison_check_run(cm_poison_check *trials, const cm_str *reports, size_t count,
                                 size_t *guilty, cm_error *cause) {
    pthread_mutex_lock(&trials->lock);
    *guilty = 0;
    cm_trial_end end =
        trials->is_cut_short ? CM_TRIAL_CUT_SHORT : judge(trials, reports, count, guilty, cause);
    *trials->tried += end == CM_TRIAL_FAILED ? *guilty + 1 : count;
    trials->used_at_ms = cm_clock_ms();
    if (end == CM_TRIAL_FAILED)
        trials->wary_until_ms = trials->used_at_ms + WARY_MS;
    pthread_mutex_unlock(&trials->lock);
    return end;
}

static bool receive(void *bytes, size_t size) {
    for (ssize_t got; size; size -= (size_t)got, bytes = (char *)bytes + got)
        if ((got = TEMP_FAILURE_RETRY(read(STDIN_FILENO, bytes, size))) <= 0)
            return false;
    return true;
}

static void discard(size_t index, const cm_outcome *outcome, void *context) {
    (void)index;
    (void)outcome;
    (void)context;
}

static cm_waiting child_waiting;

static void *try_dockets(void *engine) {
    cm_waiting_show(&child_waiting);
    CM_AUTO(cm_pipeline) pipeline = cm_pipeline_create(engine);
    CM_SCOPED(cm_arena) arena = {0};
    for (docket list; receive(&list, sizeof list) && list.count <= CM_BATCH_MESSAGES;) {
        cm_str reports[CM_BATCH_MESSAGES];
        cm_arena_reset(&arena);
        for (size_t i = 0; i < list.count; i++) {
            char *bytes = cm_arena_take(&arena, list.sizes[i] + 1);
            if (!receive(bytes, list.sizes[i]))
                return NULL;
            reports[i] = (cm_str){bytes, list.sizes[i]};
        }
        for (size_t i = 0; i < list.count; i++) {
            cm_pipeline_run(pipeline, &reports[i], 1, discard, NULL);
            cm_file_write_all(STDIN_FILENO, (cm_str){&(char){ANSWER}, 1});
        }
    }
    return NULL;
}

static void *tell_of_loading(void *context) {
    (void)context;
    for (;; cm_clock_sleep_ms(STEP_MS))
        if (child_waiting && !cm_file_write_all(STDIN_FILENO, (cm_str){&(char){STILL_LOADING}, 1}))
            return NULL;
}

void cm_poison_check_serve(const cm_settings *settings) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    // These are for the worker, even when its whole process group gets them.
    signal(SIGTERM, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (score >= 0) { // If memory runs out, the kernel takes this process and not the worker.
        cm_file_write_all(score, cm_str_of("1000"));
        close(score);
    }
    cm_settings own = *settings;
    own.redis = NULL; // A cached answer would skip the very work that is on trial.
    own.memory_bytes = CM_MIN(own.memory_bytes, CHILD_CACHE_BYTES);
    CM_AUTO(cm_engine) engine = cm_engine_create(&own);
    pthread_detach(cm_thread_start(tell_of_loading, NULL));
    pthread_join(cm_thread_start(try_dockets, engine), NULL); // For a stack like the worker's.
}
