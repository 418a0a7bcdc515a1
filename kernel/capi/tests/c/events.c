// Listeners, scopes, topics, faults and user data.

#include "check.h"

static void stop_odd(tw_kernel *kernel, void *user, const void *event) {
    (void)user;
    if (*(const uint32_t *)event % 2) OK(tw_event_stop(kernel));
}

static void count_down(tw_kernel *kernel, void *user, const void *event) {
    uint32_t number = *(const uint32_t *)event;
    if (number > 0) publish(kernel, *(tw_event_type *)user, number - 1);
}

static void listeners_go_by_priority_and_may_stop_and_raise_events(void) {
    tw_kernel *kernel = create(NULL);
    tw_event_type type = add_number_type(kernel, "test.number"), found;
    OK(tw_event_find(kernel, "test.number", sizeof(uint32_t), &found));
    OK(tw_listener_add(kernel, NULL, type, 0, note_event, "last", NULL, NULL));
    OK(tw_listener_add(kernel, NULL, type, 1, stop_odd, NULL, NULL, NULL));
    OK(tw_listener_add(kernel, NULL, type, 2, count_down, &found, NULL, NULL));
    publish(kernel, type, 4);
    CHECK(step(kernel)->counts.events == 5);
    NOTED("last 4 last 2 last 0");
    OK(tw_kernel_destroy(kernel));
}

static void note_any(tw_kernel *kernel, void *user, const tw_any_event *event) { note_event(kernel, user, event->data); }

// Each number of listeners has code of its own, and one by topic sends the type another way.
static void any_number_of_listeners_hear_alike_with_or_without_a_topic(void) {
    tw_kernel *kernel = create(NULL);
    tw_event_type type = add_number_type(kernel, "test.number");
    char due[256] = "";
    for (int listeners = 1; listeners <= 9; listeners++) {
        tw_listener topic, stopper;
        OK(tw_listener_add(kernel, NULL, type, 0, note_event, NULL, NULL, NULL));
        strcat(due, listeners > 1 ? " 1" : "1");
        publish(kernel, type, 1);
        step(kernel);
        NOTED(due);

        OK(tw_listener_add(kernel, NULL, type, 0, stop_odd, NULL, NULL, &stopper));
        OK(tw_topic_listen(kernel, NULL, "test", note_any, NULL, NULL, &topic));
        publish(kernel, type, 1);
        step(kernel);
        NOTED(due);
        OK(tw_listener_remove(kernel, stopper));
        publish(kernel, type, 1);
        step(kernel);
        CHECK(strlen(notes) == strlen(due) + 2);
        notes[0] = 0;
        OK(tw_listener_remove(kernel, topic));
    }
    OK(tw_kernel_destroy(kernel));
}

static void destroy_target(tw_kernel *kernel, void *user, const void *event) {
    CHECK((uintptr_t)event % 64 == 0);
    OK(tw_object_destroy(kernel, ((const tw_object *)event)[1]));
    note(user);
}

static void an_event_is_aligned_and_skipped_once_its_target_is_gone(void) {
    tw_kernel *kernel = create(NULL);
    tw_object pair[2] = {{0, 0}, {0, 0}};
    CONFIG(tw_event_config, config);
    config.name = "test.hit";
    config.size = sizeof pair;
    config.alignment = 64;
    config.target_offset = sizeof(tw_object);
    tw_event_type hit;
    OK(tw_event_register(kernel, &config, &hit));
    OK(tw_listener_add(kernel, NULL, hit, 0, destroy_target, "first", NULL, NULL));
    OK(tw_listener_add(kernel, NULL, hit, 0, destroy_target, "second", NULL, NULL));
    OK(tw_object_create(kernel, &pair[1]));
    for (int twice = 0; twice < 2; twice++) OK(tw_event_publish(kernel, hit, pair, sizeof pair));
    CHECK(step(kernel)->counts.events_skipped == 1);
    NOTED("first");
    OK(tw_kernel_destroy(kernel));
}

static void relay(tw_kernel *kernel, void *user, const void *event) {
    uint32_t loud = 9;
    OK(tw_event_publish(kernel, *(tw_event_type *)user, event, sizeof loud));
    OK(tw_event_publish_in(kernel, NULL, *(tw_event_type *)user, &loud, sizeof loud));
}

static void a_scope_alone_hears_its_own_events_and_ends_what_it_owns(void) {
    tw_kernel *kernel = create(NULL);
    tw_event_type ask = add_number_type(kernel, "test.ask"), say = add_number_type(kernel, "test.say"), secret;
    tw_scope module, map, found;
    OK(tw_scope_open(kernel, NULL, "module", false, &module));
    OK(tw_scope_open(kernel, &module, "map", false, &map));
    OK(tw_scope_find(kernel, "module/map", &found));
    OK(tw_listener_add(kernel, NULL, say, 0, note_event, "engine", NULL, NULL));
    OK(tw_listener_add(kernel, &found, say, 0, note_event, "map", NULL, NULL));
    OK(tw_listener_add(kernel, &map, ask, 0, relay, &say, NULL, NULL));
    publish(kernel, ask, 1);
    step(kernel);
    NOTED("map 1 engine 9 map 9");

    CONFIG(tw_event_config, config);
    config.name = "test.secret";
    config.engine_only = true;
    OK(tw_event_register(kernel, &config, &secret));
    GIVES(TW_ERROR_NOT_GRANTED, tw_listener_add(kernel, &map, secret, 0, note_event, NULL, NULL, NULL));

    start(kernel, &map, add_noting_kind(kernel, "note"), 0, 5);
    OK(tw_scope_on_end(kernel, module, note_user, "module", NULL));
    OK(tw_scope_on_end(kernel, map, note_user, "map", NULL));
    OK(tw_scope_end(kernel, module));
    publish(kernel, say, 2);
    step(kernel);
    NOTED("map module engine 2");
    GIVES(TW_ERROR_UNKNOWN_NAME, tw_scope_find(kernel, "module/map", &found));
    OK(tw_kernel_destroy(kernel));
}

static void note_topic(tw_kernel *kernel, void *user, const tw_any_event *event) {
    const char *text;
    tw_object object;
    note(event->name);
    if (event->data) {
        note_number(*(const uint32_t *)event->data);
    } else if (tw_topic_object(kernel, event->json, "object", &object) == TW_OK) {
        OK(tw_object_check(kernel, object));
    } else {
        OK(tw_topic_field(kernel, event->json, user, &text));
        note(text);
    }
}

static void topics_reach_the_kernel_s_own_events(void) {
    tw_kernel *kernel = create(NULL);
    tw_event_type type = add_number_type(kernel, "test.number");
    tw_object object;
    OK(tw_topic_listen(kernel, NULL, "test", note_topic, NULL, NULL, NULL));
    OK(tw_topic_listen(kernel, NULL, "object.created", note_topic, NULL, NULL, NULL));
    OK(tw_topic_listen(kernel, NULL, "host.alert", note_topic, "message", NULL, NULL));
    GIVES(TW_ERROR_UNKNOWN_NAME, tw_topic_listen(kernel, NULL, "hots", note_topic, NULL, NULL, NULL));
    HAS(tw_kernel_error(kernel), "did you mean \"host\"");
    publish(kernel, type, 3);
    OK(tw_object_create(kernel, &object));
    OK(tw_topic_publish(kernel, "host.alert", "{\"message\": \"a \\\"b\\\"\"}"));
    GIVES(TW_ERROR_CONTENT, tw_topic_publish(kernel, "host.alert", "{\"massage\": 1}"));
    step(kernel);
    NOTED("test.number 3 object.created host.alert a \"b\"");
    OK(tw_kernel_destroy(kernel));
}

static void fail(tw_kernel *kernel, void *user, const void *event) {
    note_event(kernel, user, event);
    OK(tw_callback_fail(kernel, "out of ammunition"));
}

static void note_log(void *user, tw_log_level level, const char *message) {
    (void)user;
    CHECK(level == TW_LOG_ERROR);
    HAS(message, "out of ammunition");
    note("logged");
}

static void a_failed_callback_is_a_fault_under_the_policy(void) {
    const char *due[] = {"1 2 logged logged", "1 logged", "1 logged"};
    for (tw_fault_policy policy = TW_FAULT_CONTINUE; policy <= TW_FAULT_HALT; policy++) {
        CONFIG(tw_kernel_config, config);
        config.fault_policy = policy;
        config.log = note_log;
        tw_kernel *kernel = create(&config);
        tw_event_type type = add_number_type(kernel, "test.shot");
        OK(tw_listener_add(kernel, NULL, type, 0, fail, NULL, NULL, NULL));
        publish(kernel, type, 1);
        publish(kernel, type, 2);
        GIVES(TW_ERROR_FAULT, tw_kernel_step(kernel, MS));
        HAS(tw_kernel_error(kernel), "the listener of \"test.shot\" failed at tick 1: \"out of ammunition\"");
        HAS(report_of(kernel)->faults[0], "out of ammunition");
        NOTED(due[policy]);
        GIVES(policy == TW_FAULT_HALT ? TW_ERROR_SHUT_DOWN : TW_OK, tw_kernel_step(kernel, MS));
        CHECK(report_of(kernel)->halted == (policy == TW_FAULT_HALT) && report_of(kernel)->fault_count == 0);
        OK(tw_kernel_destroy(kernel));
    }
}

typedef struct {
    tw_kernel *kernel;
    tw_listener own, other;
} Leaver;

static void leave(tw_kernel *kernel, void *user, const void *event) {
    (void)event;
    OK(tw_listener_remove(kernel, ((Leaver *)user)->own));
    note("left");
}

static void free_leaver(void *user) {
    Leaver *leaver = user;
    OK(tw_listener_remove(leaver->kernel, leaver->other));
    GIVES(TW_ERROR_IN_CALLBACK, tw_kernel_destroy(leaver->kernel));
    free(leaver);
    note("freed");
}

static void ignore(tw_kernel *kernel, void *user, const void *event) { (void)kernel, (void)user, (void)event; }

static void user_data_is_destroyed_exactly_once_and_never_while_in_use(void) {
    int destroyed[7] = {0};
    CONFIG(tw_kernel_config, config);
    config.user = &destroyed[0];
    config.destroy = count;
    tw_kernel *kernel = create(&config);
    tw_event_type type = add_number_type(kernel, "test.number");
    Leaver *leaver = malloc(sizeof *leaver);
    leaver->kernel = kernel;
    OK(tw_listener_add(kernel, NULL, type, 0, leave, leaver, free_leaver, &leaver->own));
    OK(tw_listener_add(kernel, NULL, type, 0, ignore, &destroyed[1], count, &leaver->other));
    publish(kernel, type, 1);
    publish(kernel, type, 2);
    step(kernel);
    NOTED("left freed");
    CHECK(destroyed[1] == 1);

    GIVES(TW_ERROR_NULL, tw_listener_add(kernel, NULL, type, 0, NULL, &destroyed[2], count, NULL));
    GIVES(TW_ERROR_NULL, tw_module_add(NULL, "module", note_user, &destroyed[3], count));
    CHECK(destroyed[2] == 1 && destroyed[3] == 1);
    tw_scope scope;
    OK(tw_scope_open(kernel, NULL, "map", false, &scope));
    OK(tw_scope_on_end(kernel, scope, note_user, &destroyed[4], count));
    OK(tw_listener_add(kernel, &scope, type, 0, ignore, &destroyed[5], count, NULL));
    OK(tw_module_add(kernel, "module", note_user, &destroyed[6], count));
    CHECK(destroyed[0] + destroyed[4] + destroyed[5] + destroyed[6] == 0);
    OK(tw_kernel_destroy(kernel));
    for (int nth = 0; nth < 7; nth++) CHECK(destroyed[nth] == 1);
    NOTED("");
}

static uint64_t begin_zone(void *user, const char *name, uint64_t tick) {
    CHECK(tick == 1);
    if (strcmp(name, "step") == 0 || strcmp(name, "timers") == 0 || strcmp(name, "ai") == 0) note(name);
    return (uint64_t)++*(int *)user;
}

static void end_zone(void *user, uint64_t begun) { CHECK(begun == (uint64_t)(*(int *)user)--); }

static void zones_nest(void) {
    int depth = 0;
    CONFIG(tw_kernel_config, config);
    config.zone_begin = begin_zone;
    config.zone_end = end_zone;
    config.user = &depth;
    tw_kernel *kernel = create(&config);
    OK(tw_module_add(kernel, "ai", note_user, "thinks", NULL));
    step(kernel);
    NOTED("step timers ai thinks");
    CHECK(depth == 0);
    OK(tw_kernel_destroy(kernel));
}

int main(void) {
    listeners_go_by_priority_and_may_stop_and_raise_events();
    any_number_of_listeners_hear_alike_with_or_without_a_topic();
    an_event_is_aligned_and_skipped_once_its_target_is_gone();
    a_scope_alone_hears_its_own_events_and_ends_what_it_owns();
    topics_reach_the_kernel_s_own_events();
    a_failed_callback_is_a_fault_under_the_policy();
    user_data_is_destroyed_exactly_once_and_never_while_in_use();
    zones_nest();
    return 0;
}
