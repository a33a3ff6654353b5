#include "base/json_shim.h"

#include <new>
#include <simdjson.h>

namespace ondemand = simdjson::ondemand;

static_assert(CM_SIMDJSON_PADDING >= simdjson::SIMDJSON_PADDING);

struct cm_simdjson {
    ondemand::parser parser;
    simdjson::error_code fault = simdjson::SUCCESS;
};

namespace {

cm_simdjson_status failed(cm_simdjson *parser, simdjson::error_code fault) {
    parser->fault = fault;
    return fault == simdjson::UTF8_ERROR ? CM_SIMDJSON_NOT_UTF8 : CM_SIMDJSON_MALFORMED;
}

bool is_container(std::string_view token) {
    return !token.empty() && (token[0] == '{' || token[0] == '[');
}

bool is_key(const char *written, cm_simdjson_text key) {
    size_t same = 0;
    while (same < key.size && written[same] == key.data[same])
        same++;
    return same == key.size && written[same] == '"';
}

bool pass_on(ondemand::value &value, std::string_view key, cm_simdjson_visit visit, void *context) {
    std::string_view token = value.raw_json_token();
    const cm_simdjson_value member = {key.data(), token.data(), key.size(), token.size(),
                                      is_container(token) ? &value : nullptr};
    return visit(&member, context);
}

// The key ends at the last quote before its value.
std::string_view key_of(ondemand::field &field) {
    const char *start = field.key().raw();
    const char *end = field.value().raw_json_token().data() - 1;
    while (end > start && *end != '"')
        end--;
    return {start, static_cast<size_t>(end > start ? end - start : 0)};
}

} // namespace

cm_simdjson *cm_simdjson_create() { return new (std::nothrow) cm_simdjson; }

void cm_simdjson_destroy(cm_simdjson *parser) { delete parser; }

cm_simdjson_status cm_simdjson_parse(cm_simdjson *parser, const char *text, size_t size,
                                     cm_simdjson_visit visit, void *context) {
    ondemand::document document;
    ondemand::value root;
    auto fault = parser->parser.iterate(text, size, size + CM_SIMDJSON_PADDING).get(document);
    if (fault || (fault = document.get_value().get(root)))
        return failed(parser, fault);
    if (!pass_on(root, {}, visit, context))
        return CM_SIMDJSON_STOPPED;
    bool at_end = document.current_location().error() == simdjson::OUT_OF_BOUNDS;
    return at_end ? CM_SIMDJSON_OK : CM_SIMDJSON_TRAILING;
}

cm_simdjson_status cm_simdjson_each(cm_simdjson *parser, const cm_simdjson_value *container,
                                    cm_simdjson_visit visit, void *context) {
    auto &whole = *static_cast<ondemand::value *>(container->container);
    if (container->token[0] == '{') {
        for (auto member : whole.get_object()) {
            if (member.error())
                return failed(parser, member.error());
            ondemand::field &field = member.value_unsafe();
            if (!pass_on(field.value(), key_of(field), visit, context))
                return CM_SIMDJSON_STOPPED;
        }
    } else {
        for (auto member : whole.get_array()) {
            if (member.error())
                return failed(parser, member.error());
            if (!pass_on(member.value_unsafe(), {}, visit, context))
                return CM_SIMDJSON_STOPPED;
        }
    }
    return CM_SIMDJSON_OK;
}

cm_simdjson_status cm_simdjson_pick(cm_simdjson *parser, const cm_simdjson_value *object,
                                    const cm_simdjson_text *keys, cm_simdjson_text *tokens,
                                    size_t count, cm_simdjson_visit visit, void *context) {
    size_t at = 0; // Keys mostly come in the same order, so the search goes on from the last.
    for (auto member : static_cast<ondemand::value *>(object->container)->get_object()) {
        if (member.error())
            return failed(parser, member.error());
        ondemand::field &field = member.value_unsafe();
        std::string_view token = field.value().raw_json_token();
        size_t tries = 0;
        for (; tries < count && !is_key(field.key().raw(), keys[at]); tries++)
            at = at + 1 == count ? 0 : at + 1;
        if (tries < count && !is_container(token)) {
            tokens[at] = {token.data(), token.size()};
            at = at + 1 == count ? 0 : at + 1;
        } else if (!pass_on(field.value(), key_of(field), visit, context)) {
            return CM_SIMDJSON_STOPPED;
        }
    }
    return CM_SIMDJSON_OK;
}

const char *cm_simdjson_fault(const cm_simdjson *parser) {
    return simdjson::error_message(parser->fault);
}
