// The C++ wrapper: exceptions, lifetimes and padding.

#include <tickwright.hpp>
#include <vector>

#include "check.h"

namespace tw = tickwright;
using namespace std::chrono_literals;

template <class F> static std::string error_of(tw_result due, F work) {
    try {
        work();
    } catch (const tw::Error &error) {
        GIVES(due, error.result());
        return error.what();
    }
    return "no error";
}

static void no_exception_crosses_from_any_callback() {
    CONFIG(tw_kernel_config, config);
    config.fault_policy = TW_FAULT_CONTINUE;
    tw::Kernel kernel(config);
    auto number = kernel.add_event<int>("test.number");
    auto thrower = kernel.on(number, [](int) { throw std::runtime_error("listener"); });
    auto next = kernel.on(number, [](int) { note("next"); });
    auto topic = kernel.on_topic("test", [](const tw_any_event &) { throw 42; });
    kernel.start(kernel.add_timer_kind<int>("bomb", [](int, const tw_expiry &) { throw std::runtime_error("timer"); }), 0ms, 1);
    kernel.add_handler("throws", [](const tw_call &, const char *) -> tw_status { throw std::runtime_error("handler"); });
    kernel.add_table("rules", "tag,handler\nboom,throws");
    // Stepping from a callback throws in the wrapper, and that does not cross either.
    kernel.add_module("stepper", [&] {
        if (kernel.tick() == 1) kernel.step();
    });
    CHECK(kernel.execute(kernel.tag("boom")) == TW_STATUS_FAILED);
    OK(kernel.publish(number, 1));
    HAS(error_of(TW_ERROR_FAULT, [&] { kernel.step(); }).c_str(), "and 4 more");
    const char *due[] = {"\"handler\"", "\"listener\"", "no std::exception", "\"timer\"", "only between steps"};
    for (size_t nth = 0; nth < 5; nth++) HAS(kernel.report().faults[nth], due[nth]);
    NOTED("next");
    CHECK(kernel.step().tick == 2);

    kernel.add_command("double", "", [](const char *args) { return std::to_string(2 * std::stoi(args)); });
    CHECK(kernel.run_command("double 21") == "42");
    HAS(error_of(TW_ERROR_COMMAND, [&] { kernel.run_command("double x"); }).c_str(), "stoi");
}

static void handles_end_what_they_own_in_any_order() {
    auto token = std::make_shared<int>();
    tw::Listener outliving;
    std::optional<tw::Lane> lane;
    tw::EventType<int> number;
    {
        tw::Kernel kernel;
        number = kernel.add_event<int>("test.number");
        lane = kernel.open_lane("test");
        outliving = kernel.on(number, [token](int) { note("outliving"); });
        {
            tw::Scope map = kernel.open_scope("map");
            kernel.on(map, number, [token](int) { note("map"); }).detach();
            kernel.on_end(map, [token] { note("ended"); });
            // A lambda that cannot be copied, and owns another listener.
            auto outer = kernel.on(number, [inner = kernel.on(number, [token](int) { note("inner"); })](int) {});
            OK(kernel.publish(map, number, 1));
            OK(lane->push(number, 2));
            kernel.step();
            NOTED("map outliving map inner");
        }
        CHECK(token.use_count() == 2);
        OK(lane->push(number, 3));
        kernel.step();
        NOTED("ended outliving");
        HAS(error_of(TW_ERROR_NULL, [&] { (void)kernel.on(tw::EventType<int>(), [token](int) {}); }).c_str(), "null");
    }
    CHECK(token.use_count() == 1);
    GIVES(TW_ERROR_CLOSED, lane->push(number, 4));
}

// Its listeners refer to it.
struct Map {
    std::string name = "map";
    tw::Scope scope;
    tw::Listener own;

    Map(tw::Kernel &kernel, tw::EventType<int> number) : scope(kernel.open_scope("map")) {
        auto listen = [this](int) { note(name.c_str()); };
        own = kernel.on(number, listen);
        kernel.on(scope, number, listen).detach();
        tw::Scope child = kernel.open_scope("room", scope);
        kernel.on(child, number, listen).detach();
        child.detach();
    }
};

static void no_listener_outlives_an_owner_that_a_callback_destroys() {
    tw::Kernel kernel;
    auto number = kernel.add_event<int>("test.number");
    std::unique_ptr<Map> map;
    auto write = [](const std::unique_ptr<Map> &) { return std::string(); };
    kernel.add_section("map", 1, map, write, [](uint32_t, std::string_view) { return std::unique_ptr<Map>(); });
    auto leaving = kernel.on(number, [&](int it) { it == 0 ? map.reset() : void(); }, 1);
    OK(kernel.publish(number, 1));
    tw::Snapshot empty = kernel.snapshot();

    map = std::make_unique<Map>(kernel, number);
    OK(kernel.publish(number, 0));
    kernel.step();
    NOTED("map map map");

    // Past the wrapper, which would catch up at once.
    map = std::make_unique<Map>(kernel, number);
    OK(tw_snapshot_restore(kernel.get(), empty.get()));
    OK(tw_kernel_step(kernel.get(), 0));
    NOTED("");
    kernel.step();
    CHECK(kernel.stats().scopes == 0 && kernel.stats().listeners == 1);
}

struct Padded {
    uint8_t small;
    uint64_t large;
};

static uint64_t hash_with_padding_of(int filler) {
    tw::Kernel kernel;
    Padded padded;
    memset(&padded, filler, sizeof padded);
    padded.small = 1, padded.large = 2;
    OK(kernel.publish(kernel.add_event<Padded>("test.padded"), padded));
    kernel.start(kernel.add_timer_kind<Padded>("padded", [](Padded &, const tw_expiry &) {}), 1s, padded);
    return kernel.state_hash();
}

static void padding_is_no_part_of_the_state() {
#if defined(__has_builtin)
#if __has_builtin(__builtin_clear_padding)
    CHECK(hash_with_padding_of(0x55) == hash_with_padding_of(0xaa));
#endif
#endif
    CHECK(hash_with_padding_of(0) == hash_with_padding_of(0));
}

static void a_batched_kind_changes_its_payloads_and_may_throw() {
    tw::Kernel kernel;
    auto kind = kernel.add_batched_timer_kind<int>("volley", [&](const tw::Expiries<int> &due) {
        for (size_t place = 0; place < due.count; place++) note_number(due[place]++);
        kernel.prefetch(due.timers[0].timer);
        if (!kernel.cancel(due.timers[0].timer) || due.count == 1) throw std::runtime_error("the last arrow");
    });
    for (int arrow : {10, 20}) kernel.start_repeating(kind, 10ms, arrow);
    kernel.step(10ms);
    NOTED("10 20");
    HAS(error_of(TW_ERROR_FAULT, [&] { kernel.step(10ms); }).c_str(), "the last arrow");
    NOTED("21");
}

static void a_section_that_throws_refuses_the_load() {
    tw::Kernel kernel;
    std::vector<char> letters{'a'};
    auto write = [](const std::vector<char> &state) { return std::string(state.begin(), state.end()); };
    kernel.add_section("letters", 1, letters, write, [](uint32_t, std::string_view bytes) {
        if (bytes.empty()) throw std::length_error("no letters");
        return std::vector<char>(bytes.begin(), bytes.end());
    });
    tw::Snapshot good = kernel.snapshot();
    letters.clear();
    kernel.save("empty.save");
    letters = {'b', 'c'};
    HAS(error_of(TW_ERROR_CANNOT_LOAD, [&] { kernel.load("empty.save"); }).c_str(), "no letters");
    CHECK(letters.size() == 2);
    kernel.restore(good);
    CHECK(letters == std::vector<char>{'a'});
}

int main() {
    no_exception_crosses_from_any_callback();
    handles_end_what_they_own_in_any_order();
    no_listener_outlives_an_owner_that_a_callback_destroys();
    padding_is_no_part_of_the_state();
    a_batched_kind_changes_its_payloads_and_may_throw();
    a_section_that_throws_refuses_the_load();
}
