// A C host whose Rust plugin, rust_plugin.rs, panics in a step. Link it with that library, in place of
// Tickwright's own.

#include <stdio.h>
#include <string.h>
#include <tickwright.h>

tw_result loot_plugin_install(tw_kernel *kernel);

static void on_shared(tw_kernel *kernel, void *user, const tw_any_event *event) {
    const char *coins;
    if (tw_topic_field(kernel, event->json, "coins", &coins) == TW_OK) snprintf(user, 16, "%s", coins);
}

static tw_result find_loot(tw_kernel *kernel, const char *json) {
    tw_result result = tw_topic_publish(kernel, "loot.found", json);
    return result == TW_OK ? tw_kernel_step(kernel, 0) : result;
}

int main(void) {
    tw_kernel *kernel;
    char share[16] = "";
    // By default the panic would halt the kernel.
    tw_kernel_config config;
    if (tw_kernel_config_defaults(&config, sizeof config) != TW_OK) return 1;
    config.fault_policy = TW_FAULT_CONTINUE;
    if (tw_kernel_create(&config, &kernel, NULL) != TW_OK || loot_plugin_install(kernel) != TW_OK) return 1;
    if (tw_topic_listen(kernel, NULL, "loot.shared", on_shared, share, NULL, NULL) != TW_OK) return 2;

    if (find_loot(kernel, "{\"coins\": 12, \"finders\": 0}") != TW_ERROR_FAULT) return 3;
    printf("%s\n", tw_kernel_error(kernel));
    if (!strstr(tw_kernel_error(kernel), "divide by zero")) return 4;

    if (find_loot(kernel, "{\"coins\": 12, \"finders\": 3}") != TW_OK || strcmp(share, "4") != 0) return 5;
    printf("the kernel goes on, and each finder gets %s\n", share);
    return tw_kernel_destroy(kernel);
}
