// cJSON escapes ASCII's control characters and passes other bytes through. So text is repaired
// before it goes in, and Unicode's controls are escaped as it comes out.
#include "json.h"

#include <stdlib.h>
#include <string.h>

static void *allocate_bytes(size_t size)
{
    return allocate(size, 1);
}

void json_start(void)
{
    cJSON_InitHooks(&(cJSON_Hooks){.malloc_fn = allocate_bytes, .free_fn = free});
}

cJSON *json_append_object(cJSON *list)
{
    cJSON *object = cJSON_CreateObject();
    cJSON_AddItemToArray(list, object);
    return object;
}

void json_add_text(cJSON *object, const char *key, const char *text)
{
    static const uint8_t replacement[] = {0xef, 0xbf, 0xbd};
    char *valid = allocate(strlen(text) + 1, sizeof replacement);
    for (char *end = valid; *text;) {
        size_t length = utf8_length(text);
        if (length) {
            memcpy(end, text, length);
            end += length;
            text += length;
        } else {
            memcpy(end, replacement, sizeof replacement);
            end += sizeof replacement;
            text++;
        }
    }
    cJSON_AddStringToObject(object, key, valid);
    free(valid);
}

void json_add_count(cJSON *object, const char *key, uint64_t count)
{
    cJSON_AddNumberToObject(object, key, (double)count);
}

void json_add_shape(cJSON *object, const char *key, const shape *size)
{
    if (size->rank < 0) {
        cJSON_AddNullToObject(object, key);
        return;
    }
    cJSON *list = cJSON_AddArrayToObject(object, key);
    for (int axis = 0; axis < size->rank; axis++) {
        int64_t dim = size->dims[axis];
        cJSON_AddItemToArray(list, dim < 0 ? cJSON_CreateNull() : cJSON_CreateNumber((double)dim));
    }
}

cJSON *json_append_value(cJSON *list, const char *name, const char *dtype, const shape *size)
{
    cJSON *object = json_append_object(list);
    json_add_text(object, "name", name);
    json_add_text(object, "dtype", dtype);
    json_add_shape(object, "shape", size);
    return object;
}

void json_finish(cJSON *root)
{
    char *text = cJSON_Print(root);
    for (const char *at = text; *at;) {
        uint32_t code;
        size_t length = utf8_decode(at, &code);
        if (code > ' ' && is_control(code))
            printf("\\u%04x", (unsigned)code);
        else
            fwrite(at, 1, length, stdout);
        at += length ? length : 1;
    }
    putchar('\n');
    free(text);
    cJSON_Delete(root);
}
