// A C++ host with its own main loop. Three threads dig, a table says what a strike is worth, and the
// run is then replayed from its journal, with no threads, to the same hash.

#include <cstddef>
#include <filesystem>
#include <iostream>
#include <random>
#include <thread>
#include <tickwright.hpp>
#include <vector>

namespace tw = tickwright;
using namespace std::chrono_literals;

constexpr uint32_t DIGS_EACH = 1500, ORE_CHANGED = 1;

struct Dug {
    tw::Object seam;
    uint32_t ore;
};

struct Payday {};

struct World {
    uint64_t digs = 0, ore = 0, gold = 0;
};

// The same for the live run and its replay.
struct Mine {
    World world;
    tw::Kernel kernel;
    tw::EventType<Dug> dug = kernel.add_event<Dug>("mine.dug", offsetof(Dug, seam));
    tw::TimerKind<Payday> payday = kernel.add_timer_kind<Payday>("payday", [this](Payday &, const tw_expiry &) {
        world.gold += std::exchange(world.ore, 0);
    });
    tw::Listener digging;

    explicit Mine(const tw_kernel_config &config) : kernel(config) {
        kernel.add_section("world", 1, world);
        kernel.add_handler("pay", [this](const tw_call &, const char *args) {
            world.gold += std::stoul(args); // If this throws, the step reports a fault.
            return TW_STATUS_SUCCESS;
        });
        kernel.add_table("rules", "tag,handler,args\nmine.struck_gold,pay,100\n");
        digging = kernel.on(dug, [this, struck_gold = kernel.tag("mine.struck_gold")](const Dug &dig) {
            world.digs++;
            world.ore += dig.ore;
            kernel.mark(dig.seam, ORE_CHANGED);
            if (kernel.random() % 100 == 0) kernel.execute(struck_gold, {}, dig.seam);
        });
    }
};

void dig(tw::Lane lane, tw::EventType<Dug> dug, tw::Object seam) {
    tw::Batch batch;
    for (uint32_t nth = 1; nth <= DIGS_EACH; nth++) {
        batch.add(dug, {seam, nth % 7});
        // Fifty at a time, which all land in one step.
        if (nth % 50 == 0 && lane.push_blocking(batch) != TW_OK) return;
    }
}

uint64_t play(const std::string &journal) {
    tw_kernel_config config = tw::kernel_defaults();
    config.tick_rate_hz = 128;
    Mine mine(config);
    tw::Kernel &kernel = mine.kernel;
    kernel.start_repeating(mine.payday, 25ms, {});
    kernel.record(journal.c_str());

    std::vector<std::thread> diggers;
    for (const char *name : {"north", "east", "west"}) {
        diggers.emplace_back(dig, kernel.open_lane(name, 4096), mine.dug, kernel.create_object());
    }
    size_t updates = 0;
    for (auto last = std::chrono::steady_clock::now(); mine.world.digs < diggers.size() * DIGS_EACH;) {
        std::this_thread::sleep_for(2ms); // The rest of a frame.
        auto now = std::chrono::steady_clock::now();
        for (uint32_t steps = kernel.steps_due(now - std::exchange(last, now)); steps > 0; steps--) {
            kernel.step();
            for (const tw_change &change : kernel.changes()) updates += change.mask & ORE_CHANGED;
        }
    }
    uint64_t hash = kernel.state_hash();
    std::cout << mine.world.digs << " digs in " << kernel.tick() << " ticks, " << mine.world.gold << " gold, " << updates << " updates\n";

    // Shutting down finishes the journal and closes the lanes, so no digger is left waiting.
    kernel.shutdown();
    for (std::thread &digger : diggers) digger.join();
    return hash;
}

uint64_t replay(const std::string &journal) {
    tw::Replay recording = tw::open_replay(journal.c_str());
    tw_kernel_config config = tw::kernel_defaults();
    config.replay = recording.get();
    Mine mine(config);
    while (mine.kernel.step(recording)) {
    }
    return mine.kernel.state_hash();
}

int main() try {
    auto name = "mine-" + std::to_string(std::random_device()()) + ".journal";
    std::string journal = (std::filesystem::temp_directory_path() / name).string();
    uint64_t played = play(journal), replayed = replay(journal);
    std::filesystem::remove(journal);
    std::cout << std::hex << "played to " << played << ", replayed to " << replayed << '\n';
    return played == replayed ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return EXIT_FAILURE;
}
