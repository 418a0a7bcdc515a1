// What the C tests share. Each is a program that exits with 0 if all is well, and writes its files into
// the current folder.

#ifndef _POSIX_C_SOURCE
#define _POSIX_C_SOURCE 200809L
#endif

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tickwright.h>

#define CHECK(condition) ((condition) ? (void)0 : failed(__FILE__, __LINE__, #condition, ""))
#define GIVES(result, call) gives(result, call, __FILE__, __LINE__, #call)
#define OK(call) GIVES(TW_OK, call)
#define HAS(text, part) has(text, part, __FILE__, __LINE__)
// Checks what `note` has been given since the last time.
#define NOTED(text) (strcmp(notes, text) == 0 ? (void)(notes[0] = 0) : failed(__FILE__, __LINE__, text, notes))
#define CONFIG(type, name) type name; OK(type##_defaults(&name, sizeof name))
#define MS 1000000ull

static char notes[4096];

static inline void failed(const char *file, int line, const char *what, const char *instead) {
    fprintf(stderr, "%s:%d: %s\n%s\n", file, line, what, instead);
    exit(EXIT_FAILURE);
}

static inline void gives(int due, int result, const char *file, int line, const char *call) {
    if (result != due) failed(file, line, call, tw_result_message(result));
}

static inline void has(const char *text, const char *part, const char *file, int line) {
    if (!strstr(text, part)) failed(file, line, part, text);
}

static inline void note(const char *text) {
    CHECK(strlen(notes) + strlen(text) + 1 < sizeof notes);
    strcat(strcat(notes, *notes ? " " : ""), text);
}

static inline void note_number(unsigned long long number) {
    char text[24];
    snprintf(text, sizeof text, "%llu", number);
    note(text);
}

static inline tw_kernel *create(const tw_kernel_config *config) {
    tw_kernel *kernel;
    OK(tw_kernel_create(config, &kernel, NULL));
    return kernel;
}

static inline const tw_step_report *report_of(tw_kernel *kernel) {
    const tw_step_report *report;
    OK(tw_kernel_report(kernel, &report));
    return report;
}

static inline const tw_step_report *step(tw_kernel *kernel) {
    if (tw_kernel_step(kernel, 10 * MS) != TW_OK) failed(__FILE__, __LINE__, "a step", tw_kernel_error(kernel));
    return report_of(kernel);
}

// A type whose events are one `uint32_t`.
static inline tw_event_type add_number_type(tw_kernel *kernel, const char *name) {
    CONFIG(tw_event_config, config);
    config.name = name;
    config.size = sizeof(uint32_t);
    tw_event_type type;
    OK(tw_event_register(kernel, &config, &type));
    return type;
}

static inline void publish(tw_kernel *kernel, tw_event_type type, uint32_t number) {
    OK(tw_event_publish(kernel, type, &number, sizeof number));
}

// A listener that notes its user data, which is text or null, and then the event's number.
static inline void note_event(tw_kernel *kernel, void *user, const void *event) {
    (void)kernel;
    if (user) note((const char *)user);
    note_number(*(const uint32_t *)event);
}

static inline void note_expiry(tw_kernel *kernel, void *user, const tw_expiry *expiry) {
    note_event(kernel, user, expiry->payload);
}

static inline void note_user(tw_kernel *kernel, void *user) {
    (void)kernel;
    note((const char *)user);
}

// A destroy callback whose user data is an `int`.
static inline void count(void *user) { ++*(int *)user; }

// A kind, persistent by default, whose timers hold one `uint32_t`, and note it.
static inline tw_timer_kind add_noting_kind(tw_kernel *kernel, const char *name) {
    CONFIG(tw_timer_kind_config, config);
    config.name = name;
    config.payload_size = sizeof(uint32_t);
    config.on_expiry = note_expiry;
    tw_timer_kind kind;
    OK(tw_timer_kind_add(kernel, &config, &kind));
    return kind;
}

static inline tw_timer start(tw_kernel *kernel, const tw_scope *scope, tw_timer_kind kind, uint64_t delay_ns, uint32_t number) {
    tw_timer timer;
    OK(tw_timer_start(kernel, scope, kind, delay_ns, &number, sizeof number, &timer));
    return timer;
}

static inline tw_lane *open_lane(tw_kernel *kernel, size_t capacity_bytes, uint32_t shared_rings) {
    CONFIG(tw_lane_config, config);
    config.name = "test";
    config.capacity_bytes = capacity_bytes;
    config.shared_rings = shared_rings;
    tw_lane *lane;
    OK(tw_lane_open(kernel, &config, &lane, NULL));
    return lane;
}

static inline void write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "wb");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}
