#include "distant_store.h"

#include <microhttpd.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"
#include "http/listen_socket.h"

struct bench_distant_store {
    const char *folder;
    int64_t delay_ms;
    struct MHD_Daemon *daemon;
    char url[48];
};

// NOLINTBEGIN(readability-non-const-parameter): the type is libmicrohttpd's.
static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **state) {
    // NOLINTEND(readability-non-const-parameter)
    (void)method;
    (void)version;
    (void)upload;
    (void)upload_size;
    const bench_distant_store *store = context;
    if (!*state) { // An answer at the first call would close the connection.
        *state = context;
        return MHD_YES;
    }
    cm_clock_sleep_ms(store->delay_ms);
    CM_SCOPED(cm_buf) whole = {0};
    CM_SCOPED(cm_file) file = {0};
    cm_buf_printf(&whole, "%s/%s", store->folder, path);
    bool found = !strstr(path, "..") && cm_file_load(&file, cm_buf_cstr(&whole), &(cm_error){0});
    struct MHD_Response *response = MHD_create_response_from_buffer(
        file.bytes.size, (void *)file.bytes.data, MHD_RESPMEM_MUST_COPY);
    enum MHD_Result result =
        MHD_queue_response(connection, found ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND, response);
    MHD_destroy_response(response);
    return result;
}

bench_distant_store *bench_distant_store_create(const char *folder, int64_t delay_ms,
                                                cm_error *err) {
    int port, fd = cm_listen("127.0.0.1:0", "a store", &port, err);
    if (fd < 0)
        return NULL;
    bench_distant_store *store = cm_alloc(1, sizeof *store);
    *store = (bench_distant_store){.folder = folder, .delay_ms = delay_ms};
    snprintf(store->url, sizeof store->url, "http://127.0.0.1:%d", port);
    store->daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
        answer, store, MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_END);
    if (store->daemon)
        return store;
    free(store);
    cm_error_set(err, CM_UNAVAILABLE, "cannot serve a store");
    return NULL;
}

void bench_distant_store_destroy(bench_distant_store *store) {
    if (store)
        MHD_stop_daemon(store->daemon);
    free(store);
}

const char *bench_distant_store_url(const bench_distant_store *store) { return store->url; }
