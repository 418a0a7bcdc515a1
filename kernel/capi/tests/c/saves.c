// Sections, saves, snapshots, recording and replay.

#include "check.h"

typedef struct {
    tw_object hero;
    tw_timer curse;
    uint64_t gold;
} World;

typedef struct {
    tw_kernel *kernel;
    tw_event_type found;
    tw_timer_kind kind;
    World world;
} Game;

static void on_found(tw_kernel *kernel, void *user, const void *event) {
    uint64_t luck;
    OK(tw_kernel_random(kernel, &luck));
    ((Game *)user)->world.gold += *(const uint32_t *)event * 10 + luck % 10;
}

static void open_needed(tw_kernel *kernel, void *user, const tw_any_event *event) {
    const char *path;
    tw_scope scope;
    (void)user;
    OK(tw_topic_field(kernel, event->json, "path", &path));
    OK(tw_scope_open(kernel, NULL, path, false, &scope));
}

static void set_up(Game *game, const tw_kernel_config *config, size_t world_size) {
    memset(game, 0, sizeof *game);
    game->kernel = create(config);
    game->found = add_number_type(game->kernel, "gold.found");
    game->kind = add_noting_kind(game->kernel, "curse");
    OK(tw_listener_add(game->kernel, NULL, game->found, 0, on_found, game, NULL, NULL));
    OK(tw_topic_listen(game->kernel, NULL, "scope.needed", open_needed, NULL, NULL, NULL));
    CONFIG(tw_section_config, section);
    section.name = "world";
    section.block = &game->world;
    section.block_size = world_size;
    OK(tw_section_add(game->kernel, &section));
}

static void begin(Game *game) {
    tw_scope cave;
    set_up(game, NULL, sizeof(World));
    OK(tw_object_create(game->kernel, &game->world.hero));
    OK(tw_scope_open(game->kernel, NULL, "cave", false, &cave));
    game->world.curse = start(game->kernel, &cave, game->kind, 20 * MS, 13);
    publish(game->kernel, game->found, 1);
    step(game->kernel);
    publish(game->kernel, game->found, 2);
}

static uint64_t hash_of(const Game *game) {
    uint64_t hash;
    OK(tw_state_hash(game->kernel, &hash));
    return hash;
}

static void expect_the_start(Game *game) {
    uint64_t remaining_ns;
    OK(tw_object_check(game->kernel, game->world.hero));
    OK(tw_timer_remaining(game->kernel, game->world.curse, &remaining_ns));
    CHECK(remaining_ns == 10 * MS && game->world.gold / 10 == 1);
    step(game->kernel);
    NOTED("13");
    CHECK(game->world.gold >= 30);
}

static void a_save_goes_on_in_another_kernel_with_its_handles(void) {
    Game first, later;
    const void *bytes;
    size_t size;
    begin(&first);
    OK(tw_save_write(first.kernel, "quick.save", true));
    OK(tw_save_to_bytes(first.kernel, &bytes, &size));
    expect_the_start(&first);
    set_up(&later, NULL, sizeof(World));
    OK(tw_save_load(later.kernel, "quick.save"));
    expect_the_start(&later);
    CHECK(hash_of(&later) == hash_of(&first));
    GIVES(TW_ERROR_DAMAGED, tw_save_load_bytes(later.kernel, bytes, size - 1));
    OK(tw_save_load_bytes(later.kernel, bytes, size));
    expect_the_start(&later);
    GIVES(TW_ERROR_FILE, tw_save_write(later.kernel, "no/such/folder.save", true));
    OK(tw_kernel_destroy(first.kernel));
    OK(tw_kernel_destroy(later.kernel));
}

// They must open in every later version.
static void each_version_s_save_loads_and_the_journal_replays(void) {
    Game game;
    const char *saves[] = {FIXTURES "/version-1.save", FIXTURES "/version-2.save"};
    for (int nth = 0; nth < 2; nth++) {
        set_up(&game, NULL, sizeof(World));
        OK(tw_save_load(game.kernel, saves[nth]));
        expect_the_start(&game);
        OK(tw_kernel_destroy(game.kernel));
    }

    tw_replay_info info;
    CONFIG(tw_kernel_config, config);
    OK(tw_replay_open(FIXTURES "/version-2.journal", &config.replay, NULL));
    set_up(&game, &config, sizeof(World));
    bool finished = false;
    while (!finished) OK(tw_replay_step(game.kernel, config.replay, &finished));
    OK(tw_replay_describe(config.replay, &info, sizeof info));
    CHECK(info.position == 21 && !info.cut_short && game.world.gold > 4000);
    NOTED("13");
    OK(tw_replay_destroy(config.replay));
    OK(tw_kernel_destroy(game.kernel));
}

static void expect_refusal(tw_kernel *kernel, const char *cause) {
    GIVES(TW_ERROR_CANNOT_LOAD, tw_save_load(kernel, FIXTURES "/version-1.save"));
    HAS(tw_kernel_error(kernel), cause);
    CHECK(step(kernel)->tick == 1);
    OK(tw_kernel_destroy(kernel));
}

static void a_save_that_would_be_misread_is_refused(void) {
    Game game;
    set_up(&game, NULL, sizeof(World) - 8);
    expect_refusal(game.kernel, "had 24 bytes, and now has 16");
    CONFIG(tw_kernel_config, other);
    other.identity = 5;
    set_up(&game, &other, sizeof(World));
    expect_refusal(game.kernel, "identity 0, and this has 5");

    tw_kernel *kernel = create(NULL);
    CONFIG(tw_timer_kind_config, wider);
    wider.name = "curse";
    wider.payload_size = 8;
    wider.persistent = true;
    wider.on_expiry = note_expiry;
    OK(tw_timer_kind_add(kernel, &wider, &game.kind));
    OK(tw_section_add_obsolete(kernel, "world"));
    expect_refusal(kernel, "timer kind \"curse\" had 4 bytes, and now has 8");
}

static bool write_name(void *user, tw_writer *writer, tw_error *error) {
    strcpy(error->message, "it has no name");
    OK(tw_writer_add(writer, user, strlen(user)));
    return *(char *)user;
}

static bool check_name(void *user, uint32_t version, const void *data, size_t size, tw_error *error) {
    (void)user, (void)data;
    strcpy(error->message, "it is too long");
    return version <= 2 && size < 8;
}

static void read_name(void *user, uint32_t version, const void *data, size_t size) {
    sprintf(user, "%.*s/%u", (int)size, data ? (const char *)data : "", (unsigned)version);
}

static tw_kernel *with_name(char *name, uint32_t version, tw_section_check_fn check) {
    tw_kernel *kernel = create(NULL);
    CONFIG(tw_section_config, section);
    section.name = "name";
    section.version = version;
    section.optional = true;
    section.write = write_name;
    GIVES(TW_ERROR_ARGUMENT, tw_section_add(kernel, &section));
    section.check = check;
    section.read = read_name;
    section.user = name;
    OK(tw_section_add(kernel, &section));
    return kernel;
}

static void a_section_s_callbacks_check_and_migrate_it(void) {
    char name[32] = "";
    tw_kernel *empty = create(NULL), *old = with_name(name, 1, NULL);
    tw_kernel *strict = with_name(name, 2, NULL), *lenient = with_name(name, 2, check_name);
    GIVES(TW_ERROR_CANNOT_STORE, tw_save_write(old, "name.save", true));
    HAS(tw_kernel_error(old), "it has no name");
    strcpy(name, "Ada");
    OK(tw_save_write(old, "name.save", true));
    strcpy(name, "Archibald");
    OK(tw_save_write(old, "long.save", true));
    OK(tw_save_write(empty, "empty.save", true));

    GIVES(TW_ERROR_CANNOT_LOAD, tw_save_load(strict, "name.save"));
    HAS(tw_kernel_error(strict), "version was 1 and is now 2");
    GIVES(TW_ERROR_CANNOT_LOAD, tw_save_load(lenient, "long.save"));
    HAS(tw_kernel_error(lenient), "it is too long");
    note(name);
    OK(tw_save_load(lenient, "name.save"));
    note(name);
    OK(tw_save_load(lenient, "empty.save"));
    note(name);
    NOTED("Archibald Ada/1 /0");
    tw_kernel *all[] = {empty, old, strict, lenient};
    for (int nth = 0; nth < 4; nth++) OK(tw_kernel_destroy(all[nth]));
}

static void a_snapshot_rolls_back_any_number_of_times(void) {
    Game game;
    tw_snapshot *snapshot;
    begin(&game);
    uint64_t hash = hash_of(&game), tick;
    OK(tw_snapshot_take(game.kernel, &snapshot));
    for (int times = 0; times < 2; times++) {
        expect_the_start(&game);
        CHECK(hash_of(&game) != hash);
        OK(tw_snapshot_restore(game.kernel, snapshot));
        CHECK(hash_of(&game) == hash);
    }
    OK(tw_kernel_reset(game.kernel));
    OK(tw_kernel_tick(game.kernel, &tick));
    CHECK(tick == 0);
    GIVES(TW_ERROR_STALE, tw_object_check(game.kernel, game.world.hero));
    OK(tw_snapshot_destroy(snapshot));
    OK(tw_kernel_destroy(game.kernel));
}

static void cheat(tw_kernel *kernel, void *user, const void *event) {
    Game *game = user;
    (void)kernel, (void)event;
    game->world.gold++;
}

static void a_recording_replays_to_its_hash_and_shows_a_difference(void) {
    Game live, again;
    begin(&live);
    tw_lane *lane = open_lane(live.kernel, 0, 0);
    CONFIG(tw_record_config, recording);
    recording.note = "v1";
    recording.note_size = 3;
    recording.hash_every_steps = 5;
    OK(tw_record_start(live.kernel, "run.journal", &recording));
    for (uint32_t number = 0; number < 20; number++) {
        OK(tw_lane_push(lane, live.found, &number, sizeof number));
        publish(live.kernel, live.found, 1);
        start(live.kernel, NULL, live.kind, 1000 * MS, number);
        step(live.kernel);
    }
    live.world.gold *= 2;
    OK(tw_record_note_change(live.kernel));
    step(live.kernel);
    OK(tw_record_stop(live.kernel));
    NOTED("13");

    tw_error error;
    tw_replay_info info;
    CONFIG(tw_kernel_config, config);
    GIVES(TW_ERROR_DAMAGED, tw_replay_open(FIXTURES "/version-1.save", &config.replay, &error));
    HAS(error.message, "version-1.save");
    OK(tw_replay_open("run.journal", &config.replay, NULL));
    set_up(&again, &config, sizeof(World));
    bool finished = false;
    while (!finished) OK(tw_replay_step(again.kernel, config.replay, &finished));
    OK(tw_replay_describe(config.replay, &info, sizeof info));
    CHECK(info.steps == 21 && info.position == 21 && !info.cut_short && strcmp(info.note, "v1") == 0);
    CHECK(hash_of(&again) == hash_of(&live) && again.world.gold == live.world.gold);

    OK(tw_replay_seek(again.kernel, config.replay, 4));
    NOTED("13 13");
    OK(tw_listener_add(again.kernel, NULL, again.found, 0, cheat, &again, NULL, NULL));
    GIVES(TW_ERROR_DIVERGED, tw_replay_step(again.kernel, config.replay, &finished));
    HAS(tw_kernel_error(again.kernel), "after step 5, at tick 6, in [\"world\"]");
    OK(tw_replay_destroy(config.replay));
    OK(tw_lane_destroy(lane));
    OK(tw_kernel_destroy(live.kernel));
    OK(tw_kernel_destroy(again.kernel));
}

static void a_replay_has_its_recording_s_identity_and_what_the_lanes_last_held(void) {
    Game live, again;
    CONFIG(tw_kernel_config, config);
    config.identity = 5;
    set_up(&live, &config, sizeof(World));
    tw_lane *lane = open_lane(live.kernel, 0, 0);
    OK(tw_record_start(live.kernel, "last.journal", NULL));
    uint32_t number = 7;
    OK(tw_lane_push(lane, live.found, &number, sizeof number));
    OK(tw_kernel_close_lanes(live.kernel));
    GIVES(TW_ERROR_CLOSED, tw_lane_push(lane, live.found, &number, sizeof number));
    OK(tw_record_stop(live.kernel));

    config.identity = 0;
    OK(tw_replay_open("last.journal", &config.replay, NULL));
    set_up(&again, &config, sizeof(World));
    bool finished = false;
    while (!finished) OK(tw_replay_step(again.kernel, config.replay, &finished));
    CHECK(live.world.gold > 0 && again.world.gold == live.world.gold);
    OK(tw_replay_destroy(config.replay));
    OK(tw_lane_destroy(lane));
    OK(tw_kernel_destroy(live.kernel));
    OK(tw_kernel_destroy(again.kernel));
}

int main(void) {
    a_save_goes_on_in_another_kernel_with_its_handles();
    each_version_s_save_loads_and_the_journal_replays();
    a_replay_has_its_recording_s_identity_and_what_the_lanes_last_held();
    a_save_that_would_be_misread_is_refused();
    a_section_s_callbacks_check_and_migrate_it();
    a_snapshot_rolls_back_any_number_of_times();
    a_recording_replays_to_its_hash_and_shows_a_difference();
    return 0;
}
