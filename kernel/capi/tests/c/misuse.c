// Each wrong call returns its error, and does no harm.

#include "check.h"

static void null_is_an_error(void) {
    tw_kernel *kernel = create(NULL);
    tw_event_type type = add_number_type(kernel, "test.number");
    uint32_t number = 0;
    GIVES(TW_ERROR_NULL, tw_kernel_step(NULL, 0));
    GIVES(TW_ERROR_NULL, tw_kernel_create(NULL, NULL, NULL));
    GIVES(TW_ERROR_NULL, tw_lane_push(NULL, type, &number, sizeof number));
    GIVES(TW_ERROR_NULL, tw_event_publish(kernel, type, NULL, sizeof number));
    HAS(tw_kernel_error(kernel), "`event` is null");
    GIVES(TW_ERROR_NULL, tw_event_publish(kernel, (tw_event_type){0, 0}, &number, sizeof number));
    GIVES(TW_ERROR_NULL, tw_listener_add(kernel, NULL, type, 0, NULL, NULL, NULL, NULL));
    GIVES(TW_ERROR_NULL, tw_listener_add(kernel, &(tw_scope){0, 0}, type, 0, note_event, NULL, NULL, NULL));
    GIVES(TW_ERROR_NULL, tw_object_destroy(kernel, (tw_object){0, 0}));
    GIVES(TW_ERROR_NULL, tw_timer_cancel(kernel, (tw_timer){0}));
    GIVES(TW_ERROR_NULL, tw_save_load(kernel, NULL));
    // A call that cannot answer does nothing.
    GIVES(TW_ERROR_NULL, tw_object_create(kernel, NULL));
    tw_object first;
    OK(tw_object_create(kernel, &first));
    CHECK(first.index == 0 && step(kernel)->counts.events == 0);
    HAS(tw_kernel_error(NULL), "null");
    OK(tw_kernel_destroy(NULL));
    OK(tw_lane_destroy(NULL));
    OK(tw_replay_destroy(NULL));
    OK(tw_kernel_destroy(kernel));
}

static void a_stale_handle_never_reaches_what_has_its_slot(void) {
    tw_kernel *kernel = create(NULL);
    tw_event_type type = add_number_type(kernel, "test.number");
    tw_timer_kind kind = add_noting_kind(kernel, "note");
    tw_listener listener;
    tw_object object, next;
    tw_scope scope, later;
    tw_timer timer = start(kernel, NULL, kind, 0, 1);
    OK(tw_listener_add(kernel, NULL, type, 0, note_event, "old", NULL, &listener));
    OK(tw_object_create(kernel, &object));
    OK(tw_scope_open(kernel, NULL, "map", false, &scope));
    OK(tw_timer_cancel(kernel, timer));
    OK(tw_listener_remove(kernel, listener));
    OK(tw_object_destroy(kernel, object));
    OK(tw_scope_end(kernel, scope));

    start(kernel, NULL, kind, 0, 2);
    OK(tw_listener_add(kernel, NULL, type, 0, note_event, "new", NULL, NULL));
    OK(tw_object_create(kernel, &next));
    OK(tw_scope_open(kernel, NULL, "map", false, &later));
    GIVES(TW_ERROR_STALE, tw_timer_cancel(kernel, timer));
    GIVES(TW_ERROR_STALE, tw_timer_reschedule(kernel, timer, 0));
    GIVES(TW_ERROR_STALE, tw_listener_remove(kernel, listener));
    GIVES(TW_ERROR_STALE, tw_object_destroy(kernel, object));
    GIVES(TW_ERROR_STALE, tw_object_mark(kernel, object, 1));
    GIVES(TW_ERROR_STALE, tw_object_mark_atomic(kernel, object, 1));
    GIVES(TW_ERROR_STALE, tw_scope_end(kernel, scope));
    GIVES(TW_ERROR_STALE, tw_listener_add(kernel, &scope, type, 0, note_event, NULL, NULL, NULL));
    publish(kernel, type, 3);
    CHECK(step(kernel)->counts.objects_changed == 0 && next.index == object.index);
    NOTED("new 3 2");
    OK(tw_scope_begin(kernel, later));
    OK(tw_kernel_destroy(kernel));
}

typedef struct {
    tw_kernel *kernel;
    tw_event_type type;
    tw_listener listener;
    tw_scope scope;
    tw_clock clock;
    tw_timer_kind kind;
    tw_tag tag;
    tw_object object;
    tw_timer timer;
} Handles;

static Handles make_handles(uint16_t identity) {
    CONFIG(tw_kernel_config, config);
    config.identity = identity;
    Handles it;
    it.kernel = create(&config);
    it.type = add_number_type(it.kernel, "test.number");
    it.kind = add_noting_kind(it.kernel, "note");
    it.timer = start(it.kernel, NULL, it.kind, 0, identity);
    OK(tw_listener_add(it.kernel, NULL, it.type, 0, note_event, NULL, NULL, &it.listener));
    OK(tw_scope_open(it.kernel, NULL, "map", false, &it.scope));
    OK(tw_clock_find(it.kernel, "game", &it.clock));
    OK(tw_tag_get(it.kernel, "a.tag", &it.tag));
    OK(tw_object_create(it.kernel, &it.object));
    return it;
}

static void another_kernel_s_handles_are_refused(void) {
    Handles own = make_handles(1), other = make_handles(2);
    tw_lane *lane = open_lane(own.kernel, 0, 0);
    uint32_t number = 7;
    const char *name;
    tw_batch *batch;
    GIVES(TW_ERROR_FOREIGN, tw_event_publish(own.kernel, other.type, &number, sizeof number));
    HAS(tw_kernel_error(own.kernel), "another kernel");
    GIVES(TW_ERROR_FOREIGN, tw_lane_push(lane, other.type, &number, sizeof number));
    GIVES(TW_ERROR_FOREIGN, tw_listener_remove(own.kernel, other.listener));
    GIVES(TW_ERROR_FOREIGN, tw_scope_end(own.kernel, other.scope));
    GIVES(TW_ERROR_FOREIGN, tw_clock_hold(own.kernel, other.clock, "menu"));
    GIVES(TW_ERROR_FOREIGN, tw_timer_start(own.kernel, NULL, other.kind, 0, &number, sizeof number, NULL));
    GIVES(TW_ERROR_FOREIGN, tw_tag_name(own.kernel, other.tag, &name));
    GIVES(TW_ERROR_STALE, tw_object_destroy(own.kernel, other.object));
    GIVES(TW_ERROR_STALE, tw_timer_cancel(own.kernel, other.timer));
    OK(tw_batch_create(&batch));
    OK(tw_batch_add(batch, other.type, &number, sizeof number));
    GIVES(TW_ERROR_FOREIGN, tw_batch_add(batch, own.type, &number, sizeof number));
    GIVES(TW_ERROR_FOREIGN, tw_lane_push_batch(lane, batch, false));
    step(own.kernel);
    NOTED("1");
    OK(tw_object_check(own.kernel, own.object));

    // Not even a kernel that may have the same address takes them.
    OK(tw_kernel_destroy(other.kernel));
    Handles heir = make_handles(2);
    GIVES(TW_ERROR_FOREIGN, tw_listener_remove(heir.kernel, other.listener));
    OK(tw_batch_destroy(batch));
    OK(tw_lane_destroy(lane));
    OK(tw_kernel_destroy(heir.kernel));
    OK(tw_kernel_destroy(own.kernel));
}

static void wrong_sizes_and_settings_are_named(void) {
    Handles it = make_handles(0);
    tw_lane *lane = open_lane(it.kernel, 0, 0);
    uint64_t wide = 0;
    GIVES(TW_ERROR_PAYLOAD_SIZE, tw_event_publish(it.kernel, it.type, &wide, sizeof wide));
    HAS(tw_kernel_error(it.kernel), "has 8 bytes, and its type 4");
    GIVES(TW_ERROR_PAYLOAD_SIZE, tw_lane_push(lane, it.type, &wide, (size_t)-1));
    GIVES(TW_ERROR_PAYLOAD_SIZE, tw_timer_start(it.kernel, NULL, it.kind, 0, &wide, sizeof wide, NULL));
    GIVES(TW_ERROR_PAYLOAD_SIZE, tw_event_find(it.kernel, "test.number", sizeof wide, &it.type));

    CONFIG(tw_event_config, event);
    event.name = "test.number";
    GIVES(TW_ERROR_NAME_TAKEN, tw_event_register(it.kernel, &event, &it.type));
    event.name = "Not a name";
    GIVES(TW_ERROR_INVALID_NAME, tw_event_register(it.kernel, &event, &it.type));
    event.name = "\xff";
    GIVES(TW_ERROR_ARGUMENT, tw_event_register(it.kernel, &event, &it.type));
    event.name = "test.other";
    event.target_offset = 0;
    GIVES(TW_ERROR_ARGUMENT, tw_event_register(it.kernel, &event, &it.type));
    event.struct_size += 8;
    GIVES(TW_ERROR_STRUCT_SIZE, tw_event_register(it.kernel, &event, &it.type));
    GIVES(TW_ERROR_STRUCT_SIZE, tw_event_config_defaults(&event, 8));

    CONFIG(tw_kernel_config, config);
    config.tick_rate_hz = 0;
    tw_kernel *untouched = NULL;
    tw_error error;
    GIVES(TW_ERROR_ARGUMENT, tw_kernel_create(&config, &untouched, &error));
    HAS(error.message, "tick_rate is 0");
    CHECK(untouched == NULL && tw_version() == TW_VERSION);
    HAS(tw_result_message(-1), "unknown");
    HAS(tw_result_message(TW_ERROR_PANIC), "panicked");
    OK(tw_lane_destroy(lane));
    OK(tw_kernel_destroy(it.kernel));
}

#define ENDS_WITH(type, field) CHECK(offsetof(type, field) + sizeof(((type *)0)->field) == sizeof(type))

// Or else a small field could be added without `struct_size` showing it.
static void no_sized_struct_ends_in_padding(void) {
    ENDS_WITH(tw_kernel_config, destroy);
    ENDS_WITH(tw_event_config, reserved);
    ENDS_WITH(tw_lane_config, reserved);
    ENDS_WITH(tw_timer_kind_config, destroy);
    ENDS_WITH(tw_handler_config, destroy);
    ENDS_WITH(tw_section_config, destroy);
    ENDS_WITH(tw_record_config, note_size);
    ENDS_WITH(tw_replay_info, reserved);
    ENDS_WITH(tw_stats, pushes_refused);
    ENDS_WITH(tw_lane_stats, reserved);
}

static void meddle(tw_kernel *kernel, void *user) {
    GIVES(TW_ERROR_IN_CALLBACK, tw_kernel_step(kernel, 0));
    GIVES(TW_ERROR_IN_CALLBACK, tw_kernel_shutdown(kernel));
    GIVES(TW_ERROR_IN_CALLBACK, tw_kernel_destroy(kernel));
    GIVES(TW_ERROR_IN_CALLBACK, tw_kernel_reset(kernel));
    GIVES(TW_ERROR_IN_CALLBACK, tw_save_write(kernel, "never.save", true));
    // Another kernel is no concern of this one's.
    step(user);
    note("meddled");
}

static uint64_t meddle_without_a_turn(void *user, const char *name, uint64_t tick) {
    (void)name;
    GIVES(TW_ERROR_IN_CALLBACK, tw_kernel_tick(*(tw_kernel **)user, &tick));
    GIVES(TW_ERROR_IN_CALLBACK, tw_kernel_destroy(*(tw_kernel **)user));
    return 0;
}

static void a_callback_cannot_step_or_destroy_its_kernel(void) {
    tw_kernel *kernel, *other = create(NULL);
    CONFIG(tw_kernel_config, config);
    config.zone_begin = meddle_without_a_turn;
    config.user = &kernel;
    kernel = create(&config);
    OK(tw_module_add(kernel, "meddler", meddle, other, NULL));
    step(kernel);
    CHECK(step(kernel)->tick == 2);
    NOTED("meddled meddled");
    GIVES(TW_ERROR_NO_CALLBACK, tw_event_stop(kernel));
    GIVES(TW_ERROR_NO_CALLBACK, tw_callback_fail(kernel, "too late"));
    OK(tw_kernel_shutdown(kernel));
    GIVES(TW_ERROR_SHUT_DOWN, tw_kernel_step(kernel, 0));
    GIVES(TW_ERROR_SHUT_DOWN, tw_kernel_shutdown(kernel));
    OK(tw_kernel_destroy(kernel));
    OK(tw_kernel_destroy(other));
}

int main(void) {
    null_is_an_error();
    a_stale_handle_never_reaches_what_has_its_slot();
    another_kernel_s_handles_are_refused();
    wrong_sizes_and_settings_are_named();
    no_sized_struct_ends_in_padding();
    a_callback_cannot_step_or_destroy_its_kernel();
    return 0;
}
