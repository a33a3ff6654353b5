#include "intake/grpc/server.h"

#include "base/log.h"

enum { READ_AT_ONCE = 2 };

bool cm_grpc_service_init(cm_grpc_service *service, const cm_grpc_config *config,
                          cm_report_sink *sink, const cm_keys *client_keys, const cm_stop *stop,
                          cm_error *err) {
    const cm_listener_config listening = {config->address, "grpc", config->most_connections,
                                          cm_grpc_connection_start, service};
    *service = (cm_grpc_service){sink, client_keys, config->timeout_ms,
                                 .listener = cm_listener_create(&listening, err)};
    if (!service->listener)
        return false;
    service->stop = cm_stop_create(stop);
    sem_init(&service->readers, 0, READ_AT_ONCE);
    cm_listener_start(service->listener);
    cm_log(CM_LOG_INFO, "serving gRPC on port %d", cm_listener_port(service->listener));
    return true;
}

void cm_grpc_service_deinit(cm_grpc_service *service) {
    if (!service->listener)
        return;
    cm_listener_stop(service->listener);
    cm_stop_request(service->stop);
    cm_listener_destroy(service->listener);
    cm_stop_destroy(service->stop);
}
