// Handlers, tables, the console and variables.

#include "check.h"

#include <time.h>

static tw_status tally(tw_kernel *kernel, void *user, const tw_call *call, const char *args, void *state) {
    const char *tag;
    (void)user;
    OK(tw_tag_name(kernel, call->tag, &tag));
    note(tag);
    note_number(*(uint32_t *)state += (uint32_t)atoi(args) * (call->payload ? *(const uint32_t *)call->payload : 1));
    if (*(uint32_t *)state < 100) return TW_STATUS_SUCCESS;
    OK(tw_callback_explain(kernel, "too "));
    OK(tw_callback_explain(kernel, "many"));
    return TW_STATUS_PARTIAL;
}

static bool is_a_number(void *user, const char *args, tw_error *error) {
    (void)user;
    snprintf(error->message, sizeof error->message, "%s is no number", args);
    return atoi(args) > 0;
}

// Executes the tag in its args, and adds a reason of its own to that one's status.
static tw_status forward(tw_kernel *kernel, void *user, const tw_call *call, const char *args, void *state) {
    tw_call inner = *call;
    tw_status status;
    (void)user;
    CHECK(state == NULL);
    OK(tw_callback_explain(kernel, "forwarded"));
    OK(tw_tag_get(kernel, args, &inner.tag));
    OK(tw_tag_execute(kernel, &inner, &status, NULL));
    return status;
}

static void note_log(void *user, tw_log_level level, const char *message) {
    if (strstr(message, user)) note_number(level);
}

static tw_kernel *with_handlers(const char *logged) {
    CONFIG(tw_kernel_config, settings);
    settings.log = note_log;
    settings.user = (void *)logged;
    tw_kernel *kernel = create(&settings);
    CONFIG(tw_handler_config, config);
    config.name = "forward";
    config.run = forward;
    OK(tw_handler_add(kernel, &config));
    config.name = "tally";
    config.run = tally;
    config.state_size = sizeof(uint32_t);
    config.check_args = is_a_number;
    OK(tw_handler_add(kernel, &config));
    return kernel;
}

static tw_status execute(tw_kernel *kernel, const char *tag, const char **reason) {
    tw_call call = {{0, 0}, {0, 0}, {0, 0}, {0, 0}, NULL, 0};
    tw_status status;
    OK(tw_tag_get(kernel, tag, &call.tag));
    OK(tw_tag_execute(kernel, &call, &status, reason));
    return status;
}

static tw_result add_table(tw_kernel *kernel, const char *name, const char *text, const char **warnings) {
    return tw_table_add(kernel, name, text, strlen(text), warnings);
}

static void rows_pick_handlers_which_keep_state_and_give_reasons(void) {
    tw_kernel *kernel = with_handlers("nothing");
    const char *text;
    GIVES(TW_ERROR_CONTENT, add_table(kernel, "base", "tag,handler,args\na.b,tally,much\n", NULL));
    HAS(tw_kernel_error(kernel), "line 2");
    HAS(tw_kernel_error(kernel), "much is no number");
    OK(add_table(kernel, "base", "tag,handler,args,lifecycle\na.b,tally,40,singleton\nvia,forward,a.b,\n", &text));
    CHECK(*text == 0 && execute(kernel, "a.b", NULL) == TW_STATUS_SUCCESS && execute(kernel, "via", NULL) == TW_STATUS_SUCCESS);
    CHECK(execute(kernel, "a.b", &text) == TW_STATUS_PARTIAL && strcmp(text, "too many") == 0);
    CHECK(execute(kernel, "via", &text) == TW_STATUS_PARTIAL && strcmp(text, "forwarded") == 0);
    NOTED("a.b 40 a.b 80 a.b 120 a.b 160");

    OK(add_table(kernel, "pack", "tag,handler,args\na.b,tally,1\n", &text));
    HAS(text, "base");
    execute(kernel, "a.b", NULL);
    OK(tw_table_remove(kernel, "pack"));
    GIVES(TW_ERROR_UNKNOWN_NAME, tw_table_remove(kernel, "pack"));
    execute(kernel, "a.b", NULL);
    NOTED("a.b 1 a.b 200");
    OK(tw_table_set_row_enabled(kernel, "a.b", false));
    CHECK(execute(kernel, "a.b", NULL) == TW_STATUS_SKIPPED && execute(kernel, "no.row", NULL) == TW_STATUS_NOT_FOUND);
    OK(tw_kernel_destroy(kernel));
}

static void events_and_lanes_trigger_tags_with_payloads(void) {
    tw_kernel *kernel = with_handlers("nothing");
    tw_event_type died = add_number_type(kernel, "boss.died");
    tw_lane *lane = open_lane(kernel, 0, 0);
    OK(add_table(kernel, "base", "tag,handler,args\nboss.died,forward,loot\nloot,tally,2\n", NULL));
    OK(tw_tag_trigger_on(kernel, "boss", NULL));
    publish(kernel, died, 10);
    OK(tw_lane_push_trigger(lane, "loot", (tw_object){0, 0}, (tw_object){0, 0}));
    step(kernel);
    NOTED("loot 20 loot 22");
    OK(tw_lane_destroy(lane));
    OK(tw_kernel_destroy(kernel));
}

static void step_until_noted(tw_kernel *kernel) {
    for (int tries = 0; !*notes; tries++) {
        CHECK(tries < 6000);
        nanosleep(&(struct timespec){0, 10 * MS}, NULL);
        step(kernel);
    }
}

static void files_are_loaded_and_watched_and_their_problems_logged(void) {
    tw_kernel *kernel = with_handlers("is no number");
    GIVES(TW_ERROR_FILE, tw_table_load(kernel, "missing.csv", false, NULL));
    write_file("rules.csv", "\xef\xbb\xbfTag;Handler;Args\r\nloot;tally;3\r\n");
    OK(tw_table_load(kernel, "rules.csv", true, NULL));
    write_file("rules.new", "tag,handler,args\nloot,tally,plenty\n");
    CHECK(rename("rules.new", "rules.csv") == 0);
    step_until_noted(kernel);
    execute(kernel, "loot", NULL);
    NOTED("1 loot 3");
    OK(tw_kernel_destroy(kernel));

    kernel = with_handlers("executed tick=0 tag=\"loot\"");
    write_file("rules.csv", "tag,handler,args\nloot,tally,4\n");
    write_file("game.toml", "[handlers]\ntables = [\"rules.csv\"]\nlog_executions = true\n");
    OK(tw_config_load(kernel, "game.toml", false, NULL));
    execute(kernel, "loot", NULL);
    NOTED("loot 4 3");
    OK(tw_kernel_destroy(kernel));
}

static bool echo(tw_kernel *kernel, void *user, const char *args) {
    (void)user;
    OK(tw_callback_explain(kernel, *args ? args : "say what?"));
    OK(tw_console_print(kernel, "echoed"));
    return *args;
}

static void commands_run_at_once_or_through_a_lane(void) {
    tw_kernel *kernel = with_handlers("echoed");
    tw_lane *lane = open_lane(kernel, 0, 0);
    const char *answer;
    OK(tw_console_enable(kernel));
    OK(tw_console_add_command(kernel, "echo", "echo TEXT: says it again", echo, NULL, NULL));
    OK(tw_console_run(kernel, "help", &answer));
    HAS(answer, "says it again");
    GIVES(TW_ERROR_COMMAND, tw_console_run(kernel, "echo", &answer));
    HAS(tw_kernel_error(kernel), "say what?");
    OK(tw_lane_push_command(lane, "echo hello"));
    OK(tw_lane_push_command(lane, "ecoh"));
    const tw_step_report *report = step(kernel);
    CHECK(report->reply_count == 2 && report->replies[0].succeeded && !report->replies[1].succeeded);
    CHECK(strcmp(report->replies[0].line, "echo hello") == 0 && strcmp(report->replies[0].text, "hello") == 0);
    HAS(report->replies[1].text, "did you mean");
    NOTED("3 3");
    OK(tw_lane_destroy(lane));
    OK(tw_kernel_destroy(kernel));
}

static void variables_keep_their_types_and_ranges(void) {
    tw_kernel *kernel = create(NULL);
    const tw_variable *cheats, *lives, *gravity, *motto;
    OK(tw_variable_add_bool(kernel, "cheats", NULL, false, &cheats));
    OK(tw_variable_add_integer(kernel, "lives", "At the start.", 3, 1, 9, &lives));
    OK(tw_variable_add_number(kernel, "physics.gravity", NULL, 9.8, 0, 100, &gravity));
    OK(tw_variable_add_text(kernel, "motto", NULL, "", &motto));
    OK(tw_variable_set(kernel, "cheats", "on"));
    OK(tw_variable_set(kernel, "motto", "go"));
    OK(tw_console_run(kernel, "physics.gravity 1.5", NULL));
    GIVES(TW_ERROR_CONTENT, tw_variable_set(kernel, "lives", "10"));
    HAS(tw_kernel_error(kernel), "from 1 to 9");

    bool flag;
    int64_t integer;
    double number;
    char text[3];
    OK(tw_variable_get_bool(cheats, &flag));
    OK(tw_variable_get_integer(lives, &integer));
    OK(tw_variable_get_number(gravity, &number));
    OK(tw_variable_get_text(motto, text, sizeof text));
    CHECK(flag && integer == 3 && number == 1.5 && strcmp(text, "go") == 0);
    GIVES(TW_ERROR_TOO_LARGE, tw_variable_get_text(motto, text, 2));
    GIVES(TW_ERROR_ARGUMENT, tw_variable_get_number(lives, &number));
    OK(tw_kernel_destroy(kernel));
}

int main(void) {
    rows_pick_handlers_which_keep_state_and_give_reasons();
    events_and_lanes_trigger_tags_with_payloads();
    files_are_loaded_and_watched_and_their_problems_logged();
    commands_run_at_once_or_through_a_lane();
    variables_keep_their_types_and_ranges();
    return 0;
}
