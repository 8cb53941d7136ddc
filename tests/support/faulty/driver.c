// An OpenCL driver with one platform and no device. ON_LOAD runs as it is loaded.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DEVICE_NOT_FOUND = -1, PLATFORM_VERSION = 0x901, PLATFORM_EXTENSIONS = 0x904 };

__attribute__((constructor)) static void load(void) { ON_LOAD; }

static int describe(void *platform, unsigned what, size_t room, char *out, size_t *size) {
    const char *text = what == PLATFORM_EXTENSIONS ? "cl_khr_icd" : what == PLATFORM_VERSION ? "OpenCL 1.2 " : "Hollow";
    if (out) strncpy(out, text, room);
    if (size) *size = strlen(text) + 1;
    return 0;
}

static int list_devices(void *platform, unsigned long type, unsigned room, void **out, unsigned *count) {
    if (count) *count = 0;
    return DEVICE_NOT_FOUND;
}

static void *dispatch[256] = {NULL, describe, list_devices};
static void *platform = dispatch;

static int list_platforms(unsigned room, void **out, unsigned *count) {
    if (out) *out = &platform;
    if (count) *count = 1;
    return 0;
}

void *clGetExtensionFunctionAddress(const char *name) {
    if (!strcmp(name, "clIcdGetPlatformIDsKHR")) return list_platforms;
    return strcmp(name, "clGetPlatformInfo") ? NULL : describe;
}
